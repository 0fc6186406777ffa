// Sums up a window of time: its drains, stops and restarts, and the fixes that would save the most. A
// teardown belongs to the window in which it began. This code does no I/O.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// Holds what a workload, a cause or a whole window cost. Its times are those of Warning causes.
struct Costs {
  int64_t stops = 0;
  int64_t totalMs = 0;     // of every pod, added up
  int64_t criticalMs = 0;  // on the critical paths of drains
  int64_t brokenRequests = 0;
  int64_t interruptedWork = 0;
  int64_t outages = 0;
  int64_t outageMs = 0;
  int64_t rollouts = 0;
  int64_t restarts = 0;

  void add(const Costs& more);
  [[nodiscard]] bool harmed() const { return brokenRequests + interruptedWork + outages + restarts > 0; }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(stops, totalMs, criticalMs, brokenRequests, interruptedWork, outages, outageMs, rollouts,
               restarts);
  }
};

struct WindowTotals : Costs {
  WallTime from;
  WallTime until;
  int64_t drains = 0;
  int64_t nodesRemoved = 0;
  int64_t drainMs = 0;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(from, until, drains, nodesRemoved, drainMs);
    Costs::fields(self, field);
  }
};

struct ReportedNode {
  std::string name;
  std::string record;
  WallTime startedAt;
  int64_t durationMs = 0;
  std::string outcome;  // or InProgress
  int64_t pods = 0;
  std::string cause;  // its costliest Warning
  std::string harm;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(name, record, startedAt, durationMs, outcome, pods, cause, harm);
  }
};

struct ReportedCause {
  std::string code;
  int64_t totalMs = 0;
  int64_t criticalMs = 0;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(code, totalMs, criticalMs); }
};

struct ReportedWorkload : Costs {
  std::string ns;
  Workload workload;
  std::vector<std::string> codes;  // of its Warnings

  [[nodiscard]] bool hasProblem() const { return harmed() || !codes.empty(); }

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    Costs::fields(self, field);
    field("codes", self.codes);
  }
};

struct ReportedFix {
  std::string code;
  std::string ns;  // these two are empty for a fault of the nodes, which is fixed once for all workloads
  Workload workload;
  std::string fix;
  int64_t savedMs = 0;       // of pods
  int64_t drainSavedMs = 0;  // less than its time on critical paths, if another pod was nearly as slow

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    EBB_FIELDS(code, fix, savedMs, drainSavedMs);
  }
};

struct Report {
  std::string ns;
  WindowTotals totals;
  WindowTotals previous;
  std::vector<ReportedNode> nodes;    // the earliest first
  std::vector<ReportedCause> causes;  // in these three, the costliest first
  std::vector<ReportedWorkload> workloads;
  std::vector<ReportedFix> fixes;
  std::vector<std::string> incomplete;

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    EBB_FIELDS(totals, previous, nodes, causes, workloads, fixes, incomplete);
  }
};

// Takes one record or history at a time, and keeps only their sums.
class ReportBuilder {
 public:
  // `ns` is empty for the whole cluster.
  ReportBuilder(WallTime from, WallTime until, std::string ns);

  void add(const NodeTeardown& record);
  // The history should have its records joined.
  void add(const WorkloadHistory& history);
  // Notes the age of a stored PodTeardown, to tell whether older records have expired.
  void noteRecord(const PodTeardown& record);

  Report finish() &&;

 private:
  struct Window {
    WindowTotals totals;
    std::map<std::string, ReportedCause> causes;
    std::map<std::string, ReportedWorkload> workloads;
    std::map<std::string, ReportedFix> fixes;

    ReportedWorkload& workload(const std::string& ns, const Workload& owner);
    ReportedFix& fix(const Cause& cause, const std::string& ns, const Workload& owner);
    // `owner` is null for the node's own cause.
    void spend(const Cause& cause, const std::string& ns, const Workload* owner, const Costs& time);
  };

  // Holds the counts from which the notes on missing evidence are made.
  struct Gaps {
    int64_t unrecorded = 0;
    int64_t untraced = 0;
    int64_t open = 0;
    int64_t partlyWatched = 0;
    int64_t acrossEdge = 0;
    int64_t truncatedDrains = 0;
    int64_t watchedLate = 0;
    std::optional<WallTime> knownSince;
    std::optional<WallTime> oldestRecord;
    std::optional<WallTime> oldestStop;
  };

  Window* windowAt(WallTime time);
  void addStops(const WorkloadHistory& history, const StopTotals& stops, Window& window);
  [[nodiscard]] std::vector<std::string> describeGaps() const;

  std::string ns_;
  Window present_;
  Window previous_;
  std::vector<ReportedNode> nodes_;
  Gaps gaps_;
};

}  // namespace ebb::diagnosis
