#include "agent/inspection_queue.h"

namespace ebb::agent {

void InspectionQueue::add(const std::map<std::string, InspectionKind>& pods) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [uid, kind] : pods) {
    Waiting& waiting = kind == InspectionKind::Probe ? probes_ : stops_;
    (kind == InspectionKind::Urgent ? urgent_ : waiting.pods).insert(uid);
    queue_.add("overdue pods",
               kind == InspectionKind::Urgent ? Duration::zero() : waiting.allowedAt - clock_.now());
  }
}

Result<kube::Requeue> InspectionQueue::inspectDue() {
  std::unique_lock lock(mutex_);
  std::set<std::string> podUids = std::exchange(urgent_, {});
  if (clock_.now() >= stops_.allowedAt) podUids.merge(std::exchange(stops_.pods, {}));
  const bool hasStops = !podUids.empty();
  if (clock_.now() >= probes_.allowedAt) podUids.merge(std::exchange(probes_.pods, {}));
  lock.unlock();
  const Duration used = podUids.empty() ? 0s : EBB_TRY(inspect_(podUids, /*withDaemons=*/hasStops));

  lock.lock();
  const BootTime now = clock_.now();
  Waiting& paying = hasStops ? stops_ : probes_;
  if (!podUids.empty()) paying.allowedAt = now + paying.budget.take(now, /*longest=*/30s, toMillis(used));
  kube::Requeue requeue;
  for (const Waiting* waiting : {&stops_, &probes_}) {
    if (!waiting->pods.empty()) requeue.within(waiting->allowedAt - now);
  }
  return requeue;
}

}  // namespace ebb::agent
