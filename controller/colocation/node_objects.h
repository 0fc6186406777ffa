// Keeps one NodeMetric, or one NodeSLO, for each Node. It creates the object, keeps its spec equal to the
// configuration, and deletes it when the Node is gone. The keys are Node names.
#pragma once

#include "controller/colocation/node_resources.h"

namespace ebb::controller {

template <class T>
class NodeObjectReconciler final : public Reconciler {
 public:
  NodeObjectReconciler(Cluster& cluster, kube::Store<T>& objects, ConfigSource config);

  Result<Requeue> reconcile(const std::string& name) override;
  void onStartedLeading() override { queueAll(); }
  void queueAll();

 private:
  Result<> create(const kube::Node& node, const colocation::Config& config);
  Result<> correct(const kube::Node& node, const T& object, const colocation::Config& config);
  Result<> remove(const Meta& object);

  kube::Store<T>& objects_;
  ConfigSource config_;
};

extern template class NodeObjectReconciler<colocation::NodeMetric>;
extern template class NodeObjectReconciler<colocation::NodeSlo>;

}  // namespace ebb::controller
