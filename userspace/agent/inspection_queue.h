// Inspects overdue pods on a thread of its own, within a CPU budget. One inspection of a node with thousands
// of threads and sockets can take a large part of a second.
#pragma once

#include "kube/work_queue.h"
#include "tracer/inspector.h"

namespace ebb::agent {

class InspectionQueue {
 public:
  InspectionQueue(tracer::Inspector& inspector, const Clock& clock, std::function<void(Inspection)> deliver)
      : inspector_(inspector), clock_(clock), deliver_(std::move(deliver)) {}

  // Maps each pod's UID to whether it is urgent. The others wait while the budget is used up.
  void add(const std::map<std::string, bool>& pods);
  std::jthread startWorker() { return queue_.startWorker(); }

 private:
  Result<kube::Requeue> inspect();

  tracer::Inspector& inspector_;
  const Clock& clock_;
  std::function<void(Inspection)> deliver_;
  // A token is a millisecond of CPU time, so this allows 2% of a core.
  kube::RateLimiter budget_{20, 400};
  std::atomic<BootTime> budgetAt_;  // when the budget allows the next inspection

  std::mutex mutex_;
  std::set<std::string> urgent_;
  std::set<std::string> routine_;
  kube::WorkQueue queue_{"inspection", clock_, [this](const auto& /*key*/) { return inspect(); }};
};

}  // namespace ebb::agent
