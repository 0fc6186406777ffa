// Forecasts a drain before anything is deleted. This code does no I/O.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Stops means that no problem is known. Killed means that the pod will run until its grace period ends.
EBB_NAMED_ENUM(ForecastResult, Stops, MayBeKilled, Killed, Blocks)

struct PodForecast {
  PodRef pod;
  ForecastResult prospect = ForecastResult::Stops;
  std::optional<Extensible<Code>> code;
  std::string reason;
  int64_t lowerMs = 0;
  std::optional<int64_t> upperMs;  // absent if there is no upper bound

  static void fields(auto& self, auto&& field) {
    PodRef::fields(self.pod, field);
    EBB_FIELDS(prospect, code, reason, lowerMs, upperMs);
  }
};

struct Forecast {
  std::string node;
  int64_t lowerMs = 0;
  std::optional<int64_t> upperMs;
  std::vector<PodForecast> pods;  // worst first
  std::vector<std::string> unknowns;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(node, lowerMs, upperMs, pods, unknowns); }
};

struct Candidate {
  Pod pod;
  std::optional<Cause> blocked;      // set if a budget blocks it now, or will after other evictions
  std::vector<PodTeardown> history;  // its workload's records, and its own if it has one; oldest first
};

// Forecasts a drain that evicts all pods at once, as `kubectl drain` does. `tracer` is null if the node has
// no running agent.
Forecast forecastDrain(const std::string& node, const std::vector<Candidate>& candidates,
                       const NodeTracer* tracer, bool nodeSilent);

}  // namespace ebb::diagnosis
