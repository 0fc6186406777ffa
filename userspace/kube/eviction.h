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

// Holds the budget's pods that use up its allowed disruptions.
struct UnhealthyPods {
  std::vector<std::string> unready;
  std::shared_ptr<const Pod> starting;  // the newest of those that is not being deleted, or null
  std::string terminating;              // the name of one that is
};
UnhealthyPods unhealthyPodsOf(const DisruptionBudget& budget,
                              const std::vector<std::shared_ptr<const Pod>>& pods);

// Reads the pod, and its Events if its status does not say what it waits for and they may be read.
Result<StartingPod> readStartingPod(const Client& client, const Meta& pod);

}  // namespace ebb::kube
