#include "agent/inspection_queue.h"

namespace ebb::agent {

void InspectionQueue::add(const std::map<std::string, bool>& pods) {
  if (pods.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [uid, urgent] : pods) (urgent ? urgent_ : routine_).insert(uid);
  queue_.add("overdue pods", urgent_.empty() ? budgetAt_.load() - clock_.now() : Duration::zero());
}

Result<kube::Requeue> InspectionQueue::inspectDue() {
  std::unique_lock lock(mutex_);
  std::set<std::string> podUids = std::exchange(urgent_, {});
  if (clock_.now() >= budgetAt_.load()) podUids.merge(std::exchange(routine_, {}));
  const bool postponed = !routine_.empty();
  lock.unlock();

  if (!podUids.empty()) {
    const Duration used = EBB_TRY(inspect_(podUids));
    const BootTime now = clock_.now();
    budgetAt_ = now + budget_.take(now, /*longest=*/30s, toMillis(used));
  }
  return postponed ? kube::Requeue{budgetAt_.load() - clock_.now()} : kube::Requeue{};
}

}  // namespace ebb::agent
