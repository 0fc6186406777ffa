// Runs jobs while this process holds the lease, and stands by while it does not.
#pragma once

#include "controller/runtime/reconciler.h"
#include "kube/election.h"

namespace ebb::controller {

// Passes reads on, and writes only while `election` is won. That stops a leader that was frozen past
// its term at its next write; it cannot recall one already sent, so writes still need preconditions.
std::shared_ptr<kube::Transport> writingOnlyAsLeader(std::shared_ptr<kube::Transport> transport,
                                                     const kube::Election& election);

// Until `stop`, calling `afterRound` every few seconds. Fails only if the first campaign does.
Result<> leadOrStandBy(kube::Election& election, const Reconcilers& reconcilers,
                       ApiConnectivity& connectivity, const std::stop_token& stop,
                       const std::function<void()>& afterRound);

}  // namespace ebb::controller
