#include "kube/eviction.h"

#include <algorithm>
#include <array>

namespace ebb::kube {

std::string cordonOf(const Node& node) {
  static constexpr std::array kDrainTaints{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted",
                                           "karpenter.sh/disruption"};
  for (const char* taint : kDrainTaints) {
    if (std::ranges::count(node.taints, taint) > 0) return taint;
  }
  return node.unschedulable ? "Cordon" : "";
}

bool guards(const DisruptionBudget& budget, const Pod& pod) {
  return pod.meta.ns == budget.meta.ns && !pod.meta.deleting() && pod.phase == PodPhase::Running &&
         budget.selector.matches(pod.meta.labels);
}

bool spendsBudget(const Pod& pod, const DisruptionBudget& budget) {
  if (!guards(budget, pod)) return false;
  // An unready pod goes for free, if the budget says so or is met without it.
  return pod.ready || !(budget.evictsUnhealthy || (budget.desired > 0 && budget.healthy >= budget.desired));
}

bool weighsOnBudget(const Pod& pod, const DisruptionBudget& budget) {
  return !pod.ready && !pod.finished() && pod.meta.ns == budget.meta.ns &&
         budget.selector.matches(pod.meta.labels);
}

}  // namespace ebb::kube
