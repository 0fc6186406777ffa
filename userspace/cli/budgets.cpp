#include "cli/budgets.h"

#include <algorithm>

#include "diagnosis/causes.h"
#include "kube/eviction.h"

namespace ebb::cli {
namespace {

Result<Cause> shortfallOf(const kube::Client& client, const kube::DisruptionBudget& budget, int64_t needed) {
  std::vector<std::string> unready;
  for (const Pod& pod : EBB_TRY(client.list(kube::kPods, {.ns = budget.meta.ns}))) {
    if (kube::weighsOnBudget(pod, budget)) unready.push_back(pod.meta.name);
  }
  Cause cause = diagnosis::evictionBlocked(budget.meta.key(), budget.healthy, budget.desired, unready);
  if (budget.allowed > 0) {
    cause.detail = fmt::format(
        "Disruption budget {} allows {} at a time and has {} here; the rest wait for replacements to be "
        "ready.",
        budget.meta.key(), budget.allowed, needed);
  }
  return cause;
}

}  // namespace

Result<std::map<std::string, Cause>> blockedByBudgets(const kube::Client& client,
                                                      const std::vector<Pod>& pods, bool inTurn) {
  std::map<std::string, Cause> blocked;
  const auto budgets = EBB_TRY(client.list(kube::kBudgets));
  for (const kube::DisruptionBudget& budget : budgets) {
    const auto spends = [&](const Pod& pod) { return kube::spendsBudget(pod, budget); };
    const auto needed = std::ranges::count_if(pods, spends);
    if (needed <= budget.allowed || (budget.allowed > 0 && !inTurn)) continue;
    const Cause cause = EBB_TRY(shortfallOf(client, budget, needed));
    for (const Pod& pod : pods) {
      if (spends(pod)) blocked[pod.meta.uid] = cause;
    }
  }
  for (const Pod& pod : pods) {
    std::vector<std::string> guards;
    for (const kube::DisruptionBudget& budget : budgets) {
      if (kube::guards(budget, pod)) guards.push_back(budget.meta.key());
    }
    if (guards.size() > 1) blocked[pod.meta.uid] = diagnosis::evictionAmbiguous(guards);
  }
  return blocked;
}

}  // namespace ebb::cli
