// Decides whether a workload is safe to stop and to drain, from its spec, its processes and its history.
// This code does no I/O.
#pragma once

#include "ebb/api/budget.h"
#include "ebb/api/history.h"

namespace ebb::diagnosis {

EBB_NAMED_ENUM(RiskSource, Spec, Kernel, History)

struct Risk {
  std::string code;  // of the cause or harm that it predicts
  Severity severity = Severity::Warning;
  std::string detail;
  std::string fix;
  RiskSource source = RiskSource::Spec;

  [[nodiscard]] bool warns() const { return severity == Severity::Warning; }
  bool operator==(const Risk&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(code, severity, detail, fix, source); }
};

// Holds what is known of a workload's pods that run or have yet to start.
struct RunningWorkload {
  Pod newest;
  int64_t pods = 0;
  std::string onlyNode;                                       // empty unless every pod is on that node
  std::string service;                                        // one for clients that selects them
  std::vector<std::pair<std::string, BudgetStatus>> budgets;  // those that select them, by key
  bool budgetRefuses = false;                                 // now
  bool sampled = false;             // an agent has checked a pod of the newest revision
  std::vector<DeafContainer> deaf;  // of that pod

  void add(Pod pod);
};

// Holds the stops that say how the running pods will stop.
struct PastStops {
  StopTotals totals;  // of the running revision, or else of the one that stopped last
  std::optional<PodTeardown::Status> last;
  TeardownStatus restarts;  // the findings of the running revision's
  bool isEarlier = false;
  bool specDiffers = false;  // the earlier revision differs in more than its metadata
};

PastStops pastStopsOf(const WorkloadHistory& history, const Pod& newest);

struct WorkloadRisks {
  std::string ns;
  Workload workload;
  int64_t pods = 0;
  bool sampled = false;
  int64_t stops = 0;
  std::vector<Risk> risks;  // the worst first

  [[nodiscard]] bool warns() const { return !risks.empty() && risks.front().warns(); }

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    EBB_FIELDS(pods, sampled, stops, risks);
  }
};

WorkloadRisks risksOf(const RunningWorkload& workload, const PastStops& past);

void sortWorstFirst(std::vector<WorkloadRisks>& workloads);

}  // namespace ebb::diagnosis
