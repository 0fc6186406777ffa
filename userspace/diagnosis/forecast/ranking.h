// Ranks workloads by the teardown time that is attributed to causes, for `ebb top`.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

struct Rank {
  std::string ns;
  Workload workload;  // a pod without a controller is a workload of kind Pod
  int64_t teardowns = 0;
  int64_t wastedMs = 0;  // the time attributed to Warning causes
  int64_t p50Ms = 0;
  int64_t p99Ms = 0;
  std::optional<Extensible<Code>> usualCause;  // the code that most often has the highest cost
  int64_t harmed = 0;                          // teardowns with a harm
  std::optional<Extensible<HarmCode>> usualHarm;
  int64_t restarts = 0;

  [[nodiscard]] bool hasProblem() const { return usualCause || wastedMs > 0 || harmed > 0 || restarts > 0; }

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    EBB_FIELDS(teardowns, wastedMs, p50Ms, p99Ms, usualCause, harmed, usualHarm, restarts);
  }
};

Rank rankOf(const std::string& ns, const Workload& workload, const StopTotals& totals);

void sortWorstFirst(std::vector<Rank>& ranks);

}  // namespace ebb::diagnosis
