// Inspects overdue pods on a thread of its own, within a CPU budget. One inspection of a node with thousands
// of threads and sockets can take a large part of a second.
#pragma once

#include "kube/work_queue.h"

namespace ebb::agent {

// Only an urgent one does not wait while its budget is used up. Failed probes have a budget of their own, so
// that no crash loop delays a teardown, and their inspections leave out the node's daemons.
enum class InspectionKind : uint8_t { Probe, Routine, Urgent };

class InspectionQueue {
 public:
  // Inspects the pods with these UIDs, and returns the CPU time that it used.
  using Inspect = std::function<Result<Duration>(const std::set<std::string>&, bool withDaemons)>;

  InspectionQueue(const Clock& clock, Inspect inspect) : clock_(clock), inspect_(std::move(inspect)) {}

  // The keys are pod UIDs.
  void add(const std::map<std::string, InspectionKind>& pods);
  kube::WorkQueue& queue() { return queue_; }

 private:
  struct Waiting {
    kube::RateLimiter budget;  // a token is a millisecond of CPU time
    std::set<std::string> pods;
    BootTime allowedAt;
  };

  Result<kube::Requeue> inspectDue();

  const Clock& clock_;
  Inspect inspect_;

  std::mutex mutex_;
  std::set<std::string> urgent_;
  Waiting stops_{{15, 400}};  // 1.5% of a core
  Waiting probes_{{3, 150}};
  kube::WorkQueue queue_{"inspection", clock_, [this](const auto& /*key*/) { return inspectDue(); }};
};

}  // namespace ebb::agent
