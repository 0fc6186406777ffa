// Calculates each Node's batch and mid resources from its NodeMetric, its pods and the configuration, and
// writes them to the Node. The keys are Node names.
#pragma once

#include "controller/colocation/model/capacity.h"
#include "controller/colocation/model/config.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// Returns the configuration, or null while koord-manager is active.
using ConfigSource = std::function<std::shared_ptr<const colocation::Config>()>;

class NodeResourceReconciler final : public Reconciler {
 public:
  NodeResourceReconciler(Cluster& cluster, kube::Store<colocation::NodeMetric>& metrics, ConfigSource config);

  Result<Requeue> reconcile(const std::string& name) override;
  void onStartedLeading() override;
  void queueAll();

 private:
  // Returns how much longer a change must wait if it is too small to be written at once.
  [[nodiscard]] Duration holdBack(const kube::Node& node, const colocation::Strategy& strategy) const;

  struct Sync {
    std::string uid;
    BootTime at;
  };

  kube::Store<colocation::NodeMetric>& metrics_;
  ConfigSource config_;
  std::map<std::string, Sync> synced_;  // when each Node last had exactly the computed values
};

}  // namespace ebb::controller
