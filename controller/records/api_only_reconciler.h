// Writes the pod records of a node whose agent is absent, from what the API shows, and closes the records
// that the agent left open. It never replaces an agent's evidence. The keys are Node names.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class ApiOnlyReconciler final : public Reconciler {
 public:
  ApiOnlyReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker);

  Result<Requeue> reconcile(const std::string& node) override;
  void onStartedLeading() override;

 private:
  [[nodiscard]] bool hasPod(const PodTeardown& record) const;
  Result<> finishIfOwn(const PodTeardown& record, const ObservedDeletions& deletions, Requeue& requeue);
  Result<> writeRecord(const ObservedPod& observed, const std::string& nodeUid);
  Result<> removeIfFalse(const PodTeardown& record);
  Result<> withdrawIfStaying(const PodTeardown& record);
  Result<> close(PodTeardown record);

  std::shared_ptr<DeletionTracker> deletions_;
};

}  // namespace ebb::controller
