// Workloads by the teardown time that they waste.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

struct Rank {
  std::string ns;
  Workload workload;  // a pod without a controller is a workload of kind Pod
  int64_t teardowns = 0;
  int64_t wastedMs = 0;  // billed to causes
  int64_t p50Ms = 0;
  int64_t p99Ms = 0;
  std::optional<Extensible<Code>> usualCause;  // the one that leads most often

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    field("teardowns", self.teardowns);
    field("wastedMs", self.wastedMs);
    field("p50Ms", self.p50Ms);
    field("p99Ms", self.p99Ms);
    field("usualCause", self.usualCause);
  }
};

// Worst first, from the teardowns that finished at or after `since`.
std::vector<Rank> rankWorkloads(const std::vector<PodTeardown>& records, WallTime since);

}  // namespace ebb::diagnosis
