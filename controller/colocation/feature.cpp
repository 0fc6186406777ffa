#include "controller/colocation/feature.h"

#include "controller/colocation/config_reconciler.h"
#include "controller/colocation/node_objects.h"

namespace ebb::controller {
namespace {

template <class T, class... Args>
T& addJob(Jobs& jobs, Args&&... args) {
  return static_cast<T&>(*jobs.emplace_back(std::make_unique<T>(std::forward<Args>(args)...)));
}

struct Shared {
  koordinator::ConfigLocation location;
  kube::Store<koordinator::NodeMetric> metrics{koordinator::parseNodeMetric};
  kube::Store<koordinator::NodeSlo> slos{koordinator::parseNodeSlo};
  Settings* settings = nullptr;  // made by whichever feature comes first

  template <class T, class... Args>
  void add(Cluster& cluster, Jobs& jobs, Args&... args) {
    if (settings == nullptr) {
      settings = &addJob<Settings>(jobs, cluster, location);
      cluster.watches.add(metrics, {koordinator::kNodeMetrics.resource}, kube::Need::IfServed);
    }
    T& job = addJob<T>(jobs, cluster, args..., [source = settings] { return source->current(); });
    settings->onChange([&job] { job.wakeAll(); });
  }
};

}  // namespace

Colocation colocationFeatures(Flags& flags) {
  const auto shared = std::make_shared<Shared>();
  shared->location.declareFlags(flags);
  return {.slo = [shared](Cluster& cluster, Jobs& jobs) -> Result<> {
            shared->add<Companions<koordinator::NodeMetric>>(cluster, jobs, shared->metrics);
            shared->add<Companions<koordinator::NodeSlo>>(cluster, jobs, shared->slos);
            cluster.watches.add(shared->slos, {koordinator::kNodeSlos.resource}, kube::Need::IfServed);
            return {};
          },
          .resources = [shared](Cluster& cluster, Jobs& jobs) -> Result<> {
            shared->add<Lending>(cluster, jobs, shared->metrics);
            shared->settings->colocateByDefault();
            return {};
          }};
}

}  // namespace ebb::controller
