#include "controller/colocation/node_resources.h"

#include "base/log.h"
#include "controller/colocation/node_status.h"

namespace ebb::controller {
namespace {

bool countsAlike(const Pod& a, const Pod& b) {
  return a.nodeName == b.nodeName && a.phase == b.phase && a.requests == b.requests &&
         a.meta.labels == b.meta.labels;
}

}  // namespace

NodeResourceReconciler::NodeResourceReconciler(Cluster& cluster, kube::Store<colocation::NodeMetric>& metrics,
                                               ConfigSource config)
    : Reconciler("resources", cluster.clock()),
      cluster_(cluster),
      metrics_(metrics),
      config_(std::move(config)) {
  const auto wakeByName = [this](const auto& change) { queue().add(change.latest().meta.name); };
  cluster.nodes.onChange(wakeByName);
  metrics.onChange(wakeByName);
  metrics.onSync([this] { wakeAll(); });
  cluster.pods.onChange([this](const kube::Change<Pod>& change) {
    if (change.before && change.after && countsAlike(*change.before, *change.after)) return;
    if (!change.latest().nodeName.empty()) queue().add(change.latest().nodeName);
  });
}

void NodeResourceReconciler::wakeAll() {
  for (const auto& node : cluster_.nodes.all()) queue().add(node->meta.name);
}

void NodeResourceReconciler::onStartedLeading() {
  synced_.clear();
  wakeAll();
}

Duration NodeResourceReconciler::holdBack(const kube::Node& node,
                                          const colocation::Strategy& strategy) const {
  const auto last = synced_.find(node.meta.name);
  if (last == synced_.end() || last->second.uid != node.meta.uid) return {};
  return std::max(last->second.at + colocation::timesOf(strategy.updateSeconds, 1s) - cluster_.clock().now(),
                  Duration());
}

Result<> NodeResourceReconciler::reconcile(const std::string& name) {
  const auto node = cluster_.nodes.get(name);
  const auto config = config_();
  if (!node || !config || !metrics_.synced()) {
    synced_.erase(name);
    return {};
  }
  const colocation::Strategy strategy = config->colocation().strategyFor(*node);
  const WallTime now = cluster_.clock().wall();
  const auto offer = colocation::computeCapacity(*node, cluster_.pods.indexed(name), metrics_.get(name).get(),
                                                 strategy, now);
  // A report can be dated centuries ahead, which nanoseconds cannot hold.
  if (offer) queue().add(name, std::min<WallTime::duration>(offer->staleAfter - now, 24h) + 1ms);
  // With no good configuration yet there is nothing to compute from, but stale values must still go.
  if (!config->colocation().known() && (offer || offer.failedWith(Fault::Invalid))) return {};

  const ExtendedResources extended =
      offer ? ExtendedResources{offer->resources(), offer->batch.origin} : ExtendedResources{};
  const bool exact = shows(*node, extended.resources);
  const Duration wait = holdBack(*node, strategy);
  const auto differs = [&](const Resources& shown) {
    return colocation::differsMuch(colocation::extendedResourcesIn(shown), extended.resources,
                                   strategy.diffThreshold);
  };
  if (wait > Duration() && !differs(node->allocatable) && !differs(node->capacity)) {
    if (!exact) queue().add(name, wait);
    return {};
  }
  if (!exact) {
    const bool written = EBB_TRY(writeExtendedResources(cluster_.client, node->meta, extended));
    if (written && !offer)
      log::info("node {} no longer offers batch or mid resources: {}", name, offer.error().message);
  }
  synced_[name] = {node->meta.uid, cluster_.clock().now()};
  return {};
}

}  // namespace ebb::controller
