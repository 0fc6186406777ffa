// Checks whether a node is being drained, and whether PodDisruptionBudgets allow a pod's eviction.
#pragma once

#include "kube/core.h"

namespace ebb::kube {

// Returns "Cordon", or the taint that an autoscaler sets to drain a node. Returns empty text for a
// schedulable node.
std::string cordonOf(const Node& node);

// Returns whether a terminating pod went through the Eviction API, which is how every drain removes pods.
inline bool wasEvicted(const Pod& pod) { return pod.disruption == "EvictionByEvictionAPI"; }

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
