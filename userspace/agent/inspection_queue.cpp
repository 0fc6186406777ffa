#include "agent/inspection_queue.h"

namespace ebb::agent {

void InspectionQueue::add(const std::map<std::string, InspectionKind>& pods) {
  if (pods.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [uid, kind] : pods) {
    (kind == InspectionKind::Urgent ? urgent_ : routine_).insert(uid);
    routineNeedsDaemons_ |= kind == InspectionKind::Routine;
  }
  queue_.add("overdue pods", urgent_.empty() ? budgetAt_.load() - clock_.now() : Duration::zero());
}

Result<kube::Requeue> InspectionQueue::inspectDue() {
  std::unique_lock lock(mutex_);
  std::set<std::string> podUids = std::exchange(urgent_, {});
  bool withDaemons = !podUids.empty();
  if (clock_.now() >= budgetAt_.load()) {
    podUids.merge(std::exchange(routine_, {}));
    withDaemons |= std::exchange(routineNeedsDaemons_, false);
  }
  const bool postponed = !routine_.empty();
  lock.unlock();

  if (!podUids.empty()) {
    const Duration used = EBB_TRY(inspect_(podUids, withDaemons));
    const BootTime now = clock_.now();
    budgetAt_ = now + budget_.take(now, /*longest=*/30s, toMillis(used));
  }
  return postponed ? kube::Requeue{budgetAt_.load() - clock_.now()} : kube::Requeue{};
}

}  // namespace ebb::agent
