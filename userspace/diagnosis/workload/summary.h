// Turns the teardowns of a workload's pods into one answer. This code does no I/O.
#pragma once

#include <span>

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// Holds a setting that the measurements support. `seconds` is absent if they support none.
struct Recommendation {
  std::optional<int64_t> seconds;
  bool atLeast = false;
  std::string detail;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(seconds, atLeast, detail); }
};

struct WorkloadSummary {
  std::string revision;  // empty if the pods had none, or several
  int64_t teardowns = 0;
  int64_t open = 0;
  int64_t unrecorded = 0;
  int64_t notable = 0;  // teardowns with a Warning or a harm
  int64_t p50Ms = 0;
  int64_t maxMs = 0;
  TeardownStatus findings;  // grouped
  Recommendation gracePeriod;
  Recommendation preStopSleep;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(revision, teardowns, open, unrecorded, notable, p50Ms, maxMs, gracePeriod, preStopSleep);
    field("causes", self.findings.causes);
    field("harms", self.findings.harms);
    field("notWatched", self.findings.notWatched);
  }
};

WorkloadSummary summarize(const StopTotals& totals);

// Splits records that are sorted by their start wherever no pod was terminating for two minutes.
std::vector<std::span<const PodTeardown>> rolloutsOf(const std::vector<PodTeardown>& records);

}  // namespace ebb::diagnosis
