// How a drain would go, before anything is deleted. Pure.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Stops: nothing is known against it. Killed: it will sit out its grace period.
EBB_NAMED_ENUM(ForecastResult, Stops, MayBeKilled, Killed, Blocks)

struct PodForecast {
  PodRef pod;
  ForecastResult prospect = ForecastResult::Stops;
  std::optional<Extensible<Code>> code;
  std::string reason;
  int64_t lowerMs = 0;
  std::optional<int64_t> upperMs;  // absent if nothing bounds it

  static void fields(auto& self, auto&& field) {
    PodRef::fields(self.pod, field);
    field("prospect", self.prospect);
    field("code", self.code);
    field("reason", self.reason);
    field("lowerMs", self.lowerMs);
    field("upperMs", self.upperMs);
  }
};

struct Forecast {
  std::string node;
  int64_t lowerMs = 0;
  std::optional<int64_t> upperMs;
  std::vector<PodForecast> pods;  // worst first
  std::vector<std::string> unknowns;

  static void fields(auto& self, auto&& field) {
    field("node", self.node);
    field("lowerMs", self.lowerMs);
    field("upperMs", self.upperMs);
    field("pods", self.pods);
    field("unknowns", self.unknowns);
  }
};

struct Candidate {
  Pod pod;
  std::optional<Cause> blocked;      // by a budget, now or once its neighbours have gone
  std::vector<PodTeardown> history;  // its workload's, and its own if it is leaving; oldest first
};

// For a drain that evicts every pod at once, as kubectl's does. `tracer` is null without a live agent.
Forecast forecastDrain(const std::string& node, const std::vector<Candidate>& candidates,
                       const NodeTracer* tracer, bool nodeSilent);

}  // namespace ebb::diagnosis
