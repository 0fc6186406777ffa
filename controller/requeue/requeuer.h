// Makes the scheduler retry unschedulable pods after a Node's deletion. Before Kubernetes 1.32 that deletion
// does not reach the scheduler's queue, so a pod that the Node's topology domain blocked waits up to 330 s
// unless something changes the pod. The keys are namespace/name of pods.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// `version` is the body of /version.
Result<bool> ignoresNodeDeletions(json::View version);

// Only a spread constraint can be satisfied by having fewer Nodes.
bool mayFitOnFewerNodes(const Pod& pod);

class RequeueReconciler final : public Reconciler {
 public:
  // Sweeps are this far apart, so that deleting a hundred Nodes does not write each pod a hundred times.
  static constexpr Duration kSweepSpacing = 5s;
  // The scheduler watches pods and Nodes separately. A sweep this soon after a deletion may reach it before
  // the deletion does, so the sweep is repeated.
  static constexpr Duration kSchedulerLag = 3s;

  explicit RequeueReconciler(Cluster& cluster);

  Result<Requeue> reconcile(const std::string& key) override;

 private:
  Result<Requeue> sweep();

  std::atomic<BootTime> lastDeletion_{};
  BootTime nextSweep_;
  bool saidNeedless_ = false;
  Task sweep_ = addTask("sweep", [this] { return sweep(); });
};

}  // namespace ebb::controller
