// Follows the time from the stop of a workload's last ready pod until another is ready, and writes it into
// that pod's record. A standby follows it too, so a failover loses none. The keys are pod UIDs.
#pragma once

#include <unordered_map>

#include "controller/runtime/reconciler.h"
#include "diagnosis/workload/outage.h"

namespace ebb::controller {

class OutageReconciler final : public Reconciler {
 public:
  explicit OutageReconciler(Cluster& cluster);

  Result<Requeue> reconcile(const std::string& uid) override;

 private:
  struct Followed {
    std::shared_ptr<const Pod> pod;
    BootTime began;
    std::optional<BootTime> ended;
    std::optional<bool> hasClients;  // absent until the workload has been read
    BootTime wantedAt;               // when the workload was last seen to want replicas
  };

  void onStartedLeading() override;
  void see(const kube::Change<Pod>& change);
  void endOutagesOf(const Pod& pod);
  [[nodiscard]] std::optional<Followed> followed(const std::string& uid) const;
  // Returns nothing if the stop was no outage, because the workload was scaled to zero or deleted.
  Result<std::optional<Followed>> confirm(Followed outage, bool atOnce);
  [[nodiscard]] Result<bool> wantsReplicas(const Pod& pod) const;
  Result<> write(const PodTeardown& stored, const PodTeardown::Status& status);

  mutable std::mutex mutex_;
  std::unordered_map<size_t, int32_t> ready_;  // by a hash of the workload, because a cluster has many
  std::map<std::string, Followed> outages_;
  BootTime sweptAt_;
};

}  // namespace ebb::controller
