// Remembers which disruption budgets select a pod. A drain asks for every pod every second, and the answer
// changes only with a pod's labels or a budget's selector. Any thread may use it.
#pragma once

#include "kube/core.h"
#include "kube/store.h"

namespace ebb::controller {

class BudgetIndex : Immovable {
 public:
  BudgetIndex(kube::Store<Pod>& pods, kube::Store<kube::DisruptionBudget>& budgets);

  // Returns the budgets with their current status.
  std::vector<std::shared_ptr<const kube::DisruptionBudget>> selecting(const Pod& pod);

 private:
  const kube::Store<Pod>& pods_;
  const kube::Store<kube::DisruptionBudget>& budgets_;
  std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> budgetKeys_;  // by the pod's key
};

}  // namespace ebb::controller
