#include "base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace ebb::metrics {
namespace {

prometheus::Registry& registry() {
  static prometheus::Registry instance;
  return instance;
}

auto& family(auto builder, const Metric& metric) {
  return builder.Name(metric.name).Help(metric.help).Register(registry());
}

}  // namespace

void count(const Metric& metric, const Labels& labels, double by) {
  family(prometheus::BuildCounter(), metric).Add(labels).Increment(by);
}

void forget(const Metric& metric, const Labels& labels) {
  auto& counters = family(prometheus::BuildCounter(), metric);
  counters.Remove(&counters.Add(labels));
}

void set(const Metric& metric, const Labels& labels, double value) {
  family(prometheus::BuildGauge(), metric).Add(labels).Set(value);
}

void observe(const Metric& metric, const Labels& labels, Duration duration) {
  // 30 s is the default grace period, and the 35 s bucket holds the teardowns that used all of it. Drains can
  // take hours.
  static const prometheus::Histogram::BucketBoundaries kSeconds{0.01, 0.05, 0.25, 1,   2.5, 5,    10,   30,
                                                                35,   60,   120,  300, 900, 3600, 14400};
  family(prometheus::BuildHistogram(), metric)
      .Add(labels, kSeconds)
      .Observe(std::chrono::duration<double>(duration).count());
}

std::string text() { return prometheus::TextSerializer().Serialize(registry().Collect()); }

}  // namespace ebb::metrics
