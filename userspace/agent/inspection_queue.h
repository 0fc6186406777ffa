// Inspects overdue pods on a thread of its own, within a CPU budget. One inspection of a node with thousands
// of threads and sockets can take a large part of a second.
#pragma once

#include "kube/work_queue.h"

namespace ebb::agent {

// Only an urgent one does not wait while the budget is used up. That of a probe leaves out the node's
// daemons, which take most of the time.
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
  Result<kube::Requeue> inspectDue();

  const Clock& clock_;
  Inspect inspect_;
  // A token is a millisecond of CPU time, so this allows 1.5% of a core.
  kube::RateLimiter budget_{15, 400};
  std::atomic<BootTime> budgetAt_;  // when the budget allows the next inspection

  std::mutex mutex_;
  std::set<std::string> urgent_;
  std::set<std::string> routine_;
  bool routineNeedsDaemons_ = false;
  kube::WorkQueue queue_{"inspection", clock_, [this](const auto& /*key*/) { return inspectDue(); }};
};

}  // namespace ebb::agent
