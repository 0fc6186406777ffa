// What a drain does and does not get past, as far as the API shows it.
#pragma once

#include "kube/core.h"

namespace ebb::kube {

// "Cordon", or the taint with which an autoscaler empties a node; empty for a node that takes pods.
std::string cordonOf(const Node& node);

struct BudgetCheck {
  // The keys of the budgets that select the pod, if there are several. Kubernetes refuses to evict such a
  // pod.
  std::vector<std::string> conflicting;
  // Otherwise, the budget from which evicting the pod now would take one allowed disruption, or null.
  std::shared_ptr<const DisruptionBudget> spent;
};
BudgetCheck checkBudgets(const Pod& pod, std::vector<std::shared_ptr<const DisruptionBudget>> budgets);

// Returns the names of the budget's pods that should be ready and are not.
std::vector<std::string> unreadyPodsOf(const DisruptionBudget& budget,
                                       const std::vector<std::shared_ptr<const Pod>>& pods);

}  // namespace ebb::kube
