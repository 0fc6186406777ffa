// Stands in for a node's absent agent: writes what the API alone shows, and closes the records that
// the agent left open. It never replaces an agent's evidence. Keyed by node name.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class ApiOnlyReconciler final : public Reconciler {
 public:
  ApiOnlyReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker);

  Result<> reconcile(const std::string& node) override;

 private:
  Result<> writeRecord(const ObservedPod& observed, const std::string& nodeUid);
  Result<> withdrawIfStaying(const PodTeardown& record);
  Result<> close(PodTeardown record);

  Cluster& cluster_;
  std::shared_ptr<DeletionTracker> deletions_;
};

}  // namespace ebb::controller
