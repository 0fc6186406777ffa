#include "controller/records/budget_index.h"

namespace ebb::controller {

BudgetIndex::BudgetIndex(kube::Store<Pod>& pods, kube::Store<kube::DisruptionBudget>& budgets)
    : pods_(pods), budgets_(budgets) {
  pods.onChange([this](const kube::Change<Pod>& change) {
    if (!change.before || (change.after && change.after->meta.labels == change.before->meta.labels)) return;
    const std::scoped_lock lock(mutex_);
    budgetKeys_.erase(change.before->meta.key());
  });
  budgets.onChange([this](const kube::Change<kube::DisruptionBudget>& change) {
    if (change.before && change.after && change.before->selector == change.after->selector) return;
    const std::string prefix = change.latest().meta.ns + "/";
    const std::scoped_lock lock(mutex_);
    std::erase_if(budgetKeys_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
  });
}

std::vector<std::shared_ptr<const kube::DisruptionBudget>> BudgetIndex::selecting(const Pod& pod) {
  const std::string podKey = pod.meta.key();
  const std::scoped_lock lock(mutex_);
  auto found = budgetKeys_.find(podKey);
  if (found == budgetKeys_.end()) {
    // The caller's version may be one whose change the handler has already seen.
    const auto current = pods_.get(podKey);
    if (!current) return {};
    found = budgetKeys_.try_emplace(podKey).first;
    for (const auto& budget : budgets_.inNamespace(pod.meta.ns)) {
      if (budget->selects(*current)) found->second.push_back(budget->meta.key());
    }
  }
  std::vector<std::shared_ptr<const kube::DisruptionBudget>> selected;
  for (const std::string& key : found->second) {
    if (auto budget = budgets_.get(key)) selected.push_back(std::move(budget));
  }
  return selected;
}

}  // namespace ebb::controller
