// Decides what a blocked eviction waits for, and keeps the steps of that wait in the node's record.
#pragma once

#include "diagnosis/node/facts.h"
#include "ebb/api/budget.h"

namespace ebb::diagnosis {

// `starting` is the budget's pod that must become ready, or null. `terminating` names one that is being
// deleted.
std::optional<WaitingOn> replacementWaitOf(const BudgetStatus& budget, const StartingPod* starting,
                                           const std::string& terminating);

// Continues `status.replacements` with what the node's pods wait for now.
void followReplacements(NodeTeardown::Status& status, const NodeFacts& facts);

// Returns what that budget waits for now, or else what it waited for longest.
std::optional<WaitingOn> waitBehindBudget(const NodeTeardown::Status& status, const std::string& budget);

}  // namespace ebb::diagnosis
