// Keeps a WorkloadHistory for each workload that has had a stop, and tells the workload of each rollout's
// Warnings. The keys are those of the histories.
#pragma once

#include "controller/records/workload_index.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"

namespace ebb::controller {

class HistoryReconciler final : public Reconciler {
 public:
  using Publish = std::function<void(kube::Event)>;

  // A history goes when its workload has no pod and no record, and its last stop is older than `keepFor`.
  HistoryReconciler(Cluster& cluster, Duration keepFor, Publish publish,
                    diagnosis::HistoryLimits limits = {});

  Result<Requeue> reconcile(const std::string& key) override;
  void onStartedLeading() override;

  // Returns a test of whether a record should not expire yet, because its history lacks it. The test is for
  // one pass over the records, on any thread.
  [[nodiscard]] std::function<bool(const PodTeardown&)> awaitedRecords() const;

  kube::Store<WorkloadHistory> histories{kube::kHistories.parse};
  kube::Store<kube::Object> namespaces{kube::parseObject};

 private:
  void queueAll();
  [[nodiscard]] diagnosis::HistoryFacts factsOf(const IndexedWorkload& workload, const Meta& ns) const;
  Result<> write(const WorkloadHistory& history);
  void announce(const WorkloadHistory& history);
  Result<Requeue> expire(const WorkloadHistory& history);

  Duration keepFor_;
  Publish publish_;
  diagnosis::HistoryLimits limits_;
  WorkloadIndex index_;
  std::map<std::string, std::string> announced_;  // the occasion of the last Events, by key
};

}  // namespace ebb::controller
