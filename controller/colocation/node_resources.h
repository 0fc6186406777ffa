// Keeps each Node's batch and mid resources in step with its NodeMetric, its pods and the configuration.
#pragma once

#include "controller/colocation/model/capacity.h"
#include "controller/colocation/model/config.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// The configuration to act on; null while another controller is in charge.
using ConfigSource = std::function<std::shared_ptr<const colocation::Config>()>;

class NodeResourceReconciler final : public Reconciler {
 public:
  NodeResourceReconciler(Cluster& cluster, kube::Store<colocation::NodeMetric>& metrics, ConfigSource config);

  Result<> reconcile(const std::string& name) override;
  void onStartedLeading() override;
  void wakeAll();

 private:
  // How long a change too small to write at once must still wait.
  [[nodiscard]] Duration holdBack(const kube::Node& node, const colocation::Strategy& strategy) const;

  struct Sync {
    std::string uid;
    BootTime at;
  };

  Cluster& cluster_;
  kube::Store<colocation::NodeMetric>& metrics_;
  ConfigSource config_;
  std::map<std::string, Sync> synced_;  // when each Node last had exactly the computed values
};

}  // namespace ebb::controller
