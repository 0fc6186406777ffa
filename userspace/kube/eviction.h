// Checks whether PodDisruptionBudgets allow a pod's eviction.
#pragma once

#include "kube/core.h"

namespace ebb::kube {

struct BudgetCheck {
  // Holds the keys of the budgets that select the pod, if there are several. Kubernetes refuses to evict such
  // a pod.
  std::vector<std::string> conflicting;
  // Otherwise, this is the budget that would lose one allowed disruption if the pod were evicted now, or
  // null.
  std::shared_ptr<const DisruptionBudget> spent;
};
BudgetCheck checkBudgets(const Pod& pod, std::vector<std::shared_ptr<const DisruptionBudget>> budgets);

// Returns the names of the budget's pods that should be ready and are not.
std::vector<std::string> unreadyPodsOf(const DisruptionBudget& budget,
                                       const std::vector<std::shared_ptr<const Pod>>& pods);

}  // namespace ebb::kube
