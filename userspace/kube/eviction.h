// What a drain does and does not get past, as far as the API shows it.
#pragma once

#include "kube/core.h"

namespace ebb::kube {

// "Cordon", or the taint with which an autoscaler empties a node; empty for a node that takes pods.
std::string cordonOf(const Node& node);

// Whether an eviction of the pod consults the budget. One that would consult two is refused.
bool guards(const DisruptionBudget& budget, const Pod& pod);

// Whether evicting the pod now would take one of the budget's allowed disruptions.
bool spendsBudget(const Pod& pod, const DisruptionBudget& budget);

// Whether the pod is one of the budget's that should be ready and is not.
bool weighsOnBudget(const Pod& pod, const DisruptionBudget& budget);

}  // namespace ebb::kube
