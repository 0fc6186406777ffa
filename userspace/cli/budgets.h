// Which pods a drain could not simply evict.
#pragma once

#include "ebb/api/records.h"
#include "kube/core.h"

namespace ebb::cli {

// By UID, each pod that two budgets select, or whose budget allows no eviction. With `inTurn`, also those
// whose budget allows fewer than it has among `pods`.
Result<std::map<std::string, Cause>> blockedByBudgets(const kube::Client& client,
                                                      const std::vector<Pod>& pods, bool inTurn);

}  // namespace ebb::cli
