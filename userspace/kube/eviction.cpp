#include "kube/eviction.h"

#include <algorithm>

namespace ebb::kube {

BudgetCheck checkBudgets(const Pod& pod, std::vector<std::shared_ptr<const DisruptionBudget>> budgets) {
  std::erase_if(budgets, [&](const auto& budget) { return !budget->selects(pod); });
  BudgetCheck check;
  if (budgets.empty() || pod.meta.deleting() || pod.phase != PodPhase::Running) return check;
  if (budgets.size() > 1) {
    for (const auto& budget : budgets) check.conflicting.push_back(budget->meta.key());
    return check;
  }
  // Evicting an unready pod uses no allowed disruption if the policy is AlwaysAllow, or if the budget is met
  // without the pod.
  const DisruptionBudget& only = *budgets.front();
  if (pod.ready || !(only.evictsUnhealthy || (only.desired > 0 && only.healthy >= only.desired)))
    check.spent = budgets.front();
  return check;
}

std::vector<std::string> unreadyPodsOf(const DisruptionBudget& budget,
                                       const std::vector<std::shared_ptr<const Pod>>& pods) {
  std::vector<std::string> names;
  for (const auto& pod : pods) {
    if (!pod->ready && !pod->finished() && budget.selects(*pod)) names.push_back(pod->meta.name);
  }
  return names;
}

}  // namespace ebb::kube
