// Before Kubernetes 1.32, a Node's deletion does not reach the scheduler's queue. A pod that the Node's
// topology domain kept from being scheduled then waits up to 330 s, unless something changes the pod.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// From the body of /version.
Result<bool> ignoresNodeDeletions(json::View version);

// Only a spread constraint can be satisfied by having fewer Nodes.
bool mayFitOnFewerNodes(const Pod& pod);

class RequeueReconciler final : public Reconciler {
 public:
  // Between sweeps, so that deleting a hundred Nodes does not write each pod a hundred times.
  static constexpr Duration kSweepSpacing = 5s;
  // The scheduler hears of pods and of Nodes on separate watches. A sweep this soon after a deletion may
  // overtake it, and is repeated.
  static constexpr Duration kSchedulerLag = 3s;

  explicit RequeueReconciler(Cluster& cluster);

  Result<> reconcile(const std::string& key) override;

 private:
  Result<> sweep();
  Result<> wake(const std::string& key);

  Cluster& cluster_;
  std::atomic<BootTime> lastDeletion_{};
  BootTime nextSweep_;
  bool saidNeedless_ = false;
};

}  // namespace ebb::controller
