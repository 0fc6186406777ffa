// Forecasts a drain before anything is deleted. This code does no I/O.
#pragma once

#include <span>

#include "diagnosis/forecast/risks.h"
#include "diagnosis/node/drainers.h"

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
  Workload workload;
  int64_t heldMs = 0;       // the part of both bounds before its eviction
  std::vector<Risk> risks;  // of its workload

  static void fields(auto& self, auto&& field) {
    PodRef::fields(self.pod, field);
    EBB_FIELDS(prospect, code, reason, lowerMs, upperMs, risks);
  }
};

struct Forecast {
  std::string node;
  int64_t lowerMs = 0;
  std::optional<int64_t> upperMs;
  std::vector<PodForecast> pods;  // worst first
  std::vector<std::string> unknowns;
  std::string drainer;
  std::string limit;          // what the drainer does if the drain takes too long, and when
  bool exceedsLimit = false;  // no pod blocks, but the drainer may give up

  [[nodiscard]] bool blocked() const {
    return !pods.empty() && pods.front().prospect == ForecastResult::Blocks;
  }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(node, lowerMs, upperMs, pods, unknowns, drainer, limit);
  }
};

struct Candidate {
  Pod pod;
  std::optional<Cause> blocked;          // set if a budget blocks it now or will later
  std::span<const PodTeardown> history;  // its workload's records, and its own if it has one; oldest first
  bool hasBudget = false;
  std::vector<Risk> risks;
};

struct Drain {
  const Node& node;
  const Drainer& drainer;
  const NodeClaim* claim = nullptr;
  const NodeTracer* tracer = nullptr;  // null if the node has no running agent
  WallTime now;
};

// `candidates` are all pods of the node.
Forecast forecastDrain(const Drain& drain, std::vector<Candidate> candidates);

}  // namespace ebb::diagnosis
