#include "cli/budgets.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/node/replacement.h"
#include "kube/eviction.h"

namespace ebb::cli {

Result<Cause> BudgetReader::shortfallOf(const kube::DisruptionBudget& budget, int64_t needed) {
  if (budget.allowed > 0) {
    return diagnosis::causeOf(Code::EvictionBlocked, Basis::Inferred,
                              {.reason = Reason::BudgetTooSmall, .count = needed, .limit = budget.allowed},
                              budget.meta.key());
  }
  const std::string& ns = budget.meta.ns;
  if (!podsByNamespace_.contains(ns))
    podsByNamespace_[ns] = kube::shared(EBB_TRY(client_.list(kube::kPods, {.ns = ns})));
  const kube::UnhealthyPods pods = kube::unhealthyPodsOf(budget, podsByNamespace_.at(ns));
  // The wait only makes the cause more exact.
  const auto starting = pods.starting ? kube::readStartingPod(client_, pods.starting->meta) : Error();
  return diagnosis::evictionBlocked(budget.meta.key(), budget.healthy, budget.desired, pods.unready,
                                    diagnosis::replacementWaitOf(budget, starting ? &*starting : nullptr,
                                                                 pods.starting ? "" : pods.terminating));
}

Result<std::map<std::string, Cause>> BudgetReader::blocked(const std::vector<Pod>& pods, bool inTurn) {
  std::map<std::string, Cause> blocked;
  if (!budgets_) budgets_ = kube::shared(EBB_TRY(client_.list(kube::kBudgets)));
  std::map<const kube::DisruptionBudget*, std::vector<std::string>> spenders;
  for (const Pod& pod : pods) {
    const auto [conflicting, budget] = kube::checkBudgets(pod, *budgets_);
    if (!conflicting.empty()) blocked[pod.meta.uid] = diagnosis::evictionAmbiguous(conflicting);
    if (budget) spenders[budget.get()].push_back(pod.meta.uid);
  }
  for (const auto& [budget, uids] : spenders) {
    if (std::ssize(uids) <= budget->allowed || (budget->allowed > 0 && !inTurn)) continue;
    const Cause cause = EBB_TRY(shortfallOf(*budget, std::ssize(uids)));
    for (const std::string& uid : uids) blocked[uid] = cause;
  }
  return blocked;
}

bool BudgetReader::selects(const Pod& pod) const {
  return budgets_ && std::ranges::any_of(*budgets_, [&](const auto& budget) { return budget->selects(pod); });
}

}  // namespace ebb::cli
