// Holds this process's Prometheus metrics. A metric is created when it is first used. Keep the set of label
// values small, and never use a pod's name as one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace ebb::metrics {

struct Metric {
  const char* name;
  const char* help;
};

using Labels = std::map<std::string, std::string>;

void count(const Metric& metric, const Labels& labels = {}, double by = 1);
// Removes one series of a counter.
void forget(const Metric& metric, const Labels& labels);
void set(const Metric& metric, const Labels& labels, double value);
void observe(const Metric& metric, const Labels& labels, Duration duration);

// Returns all metrics in Prometheus's text format.
std::string text();

struct Probes {
  std::function<Result<>()> healthy;  // should fail only if a restart would help
  std::function<Result<>()> ready;
};

// Serves /metrics, /healthz and /readyz on HOST:PORT until the result is destroyed.
Result<std::unique_ptr<Immovable>> serve(const std::string& address, Probes probes);

}  // namespace ebb::metrics
