// Keeps one NodeMetric, or one NodeSLO, for each Node: made with it, held to the configuration, and
// deleted after it.
#pragma once

#include "controller/colocation/node_resources.h"

namespace ebb::controller {

template <class T>
class NodeObjectReconciler final : public Reconciler {
 public:
  NodeObjectReconciler(Cluster& cluster, kube::Store<T>& objects, ConfigSource config);

  Result<> reconcile(const std::string& name) override;
  void wakeAll();

 private:
  Result<> create(const kube::Node& node, const colocation::Config& config);
  Result<> correct(const kube::Node& node, const T& object, const colocation::Config& config);
  Result<> remove(const Meta& object);

  Cluster& cluster_;
  kube::Store<T>& objects_;
  ConfigSource config_;
};

extern template class NodeObjectReconciler<colocation::NodeMetric>;
extern template class NodeObjectReconciler<colocation::NodeSlo>;

}  // namespace ebb::controller
