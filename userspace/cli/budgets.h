// Finds the pods whose eviction a PodDisruptionBudget would refuse.
#pragma once

#include "ebb/api/records.h"
#include "kube/core.h"

namespace ebb::cli {

// Returns a cause, by pod UID, for each pod that two budgets select or whose budget allows no eviction. With
// `inTurn`, it also includes pods whose budget allows fewer evictions than it has pods in `pods`.
Result<std::map<std::string, Cause>> blockedByBudgets(const kube::Client& client,
                                                      const std::vector<Pod>& pods, bool inTurn);

}  // namespace ebb::cli
