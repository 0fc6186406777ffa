#include "controller/colocation/feature.h"

#include "controller/colocation/config_reconciler.h"
#include "controller/colocation/node_objects.h"

namespace ebb::controller {
namespace {

struct Shared {
  colocation::ConfigLocation location;
  kube::Store<colocation::NodeMetric> metrics{colocation::parseNodeMetric};
  kube::Store<colocation::NodeSlo> slos{colocation::parseNodeSlo};
  ConfigReconciler* config = nullptr;  // the first of the two features creates it

  template <class T, class... Args>
  void add(Cluster& cluster, Reconcilers& reconcilers, Args&... args) {
    if (config == nullptr) {
      config = &reconcilers.add<ConfigReconciler>(cluster, location);
      cluster.watches.add(metrics, {.resource = colocation::kNodeMetrics.resource, .cached = true},
                          kube::Need::IfServed);
    }
    T& added = reconcilers.add<T>(cluster, args..., [source = config] { return source->current(); });
    config->onChange([&added] { added.queueAll(); });
  }
};

}  // namespace

Colocation colocationFeatures(Flags& flags) {
  const auto shared = std::make_shared<Shared>();
  shared->location.declareFlags(flags);
  return {.slo = [shared](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
            shared->add<NodeObjectReconciler<colocation::NodeMetric>>(cluster, reconcilers, shared->metrics);
            shared->add<NodeObjectReconciler<colocation::NodeSlo>>(cluster, reconcilers, shared->slos);
            cluster.watches.add(shared->slos, {.resource = colocation::kNodeSlos.resource, .cached = true},
                                kube::Need::IfServed);
            return {};
          },
          .resources = [shared](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
            shared->add<NodeResourceReconciler>(cluster, reconcilers, shared->metrics);
            shared->config->colocateByDefault();
            return {};
          }};
}

}  // namespace ebb::controller
