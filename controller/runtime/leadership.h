// Runs the reconcilers while this process holds the Lease, and waits as a standby while it does not.
#pragma once

#include "controller/runtime/reconciler.h"
#include "kube/election.h"

namespace ebb::controller {

// Runs until `stop`, and calls `afterRound` every few seconds. It fails only if the first election attempt
// fails.
Result<> leadOrStandBy(kube::Election& election, std::shared_ptr<kube::Transport> transport,
                       const Reconcilers& reconcilers, ApiConnectivity& connectivity,
                       const std::stop_token& stop, const std::function<void()>& afterRound);

}  // namespace ebb::controller
