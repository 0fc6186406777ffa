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
    : Reconciler("resources", cluster), metrics_(metrics), config_(std::move(config)) {
  const auto wakeByName = [this](const auto& change) { queue_.add(change.latest().meta.name); };
  cluster.nodes.onChange(wakeByName);
  metrics.onChange(wakeByName);
  metrics.onSync([this] { queueAll(); });
  metrics.onUnserved([this] { queueAll(); });
  cluster.pods.onChange([this](const kube::Change<Pod>& change) {
    if (change.before && change.after && countsAlike(*change.before, *change.after)) return;
    if (!change.latest().nodeName.empty()) queue_.add(change.latest().nodeName);
  });
}

void NodeResourceReconciler::queueAll() {
  for (const auto& node : cluster_.nodes.all()) queue_.add(node->meta.name);
}

void NodeResourceReconciler::onStartedLeading() {
  synced_.clear();
  queueAll();
}

Duration NodeResourceReconciler::holdBack(const kube::Node& node,
                                          const colocation::Strategy& strategy) const {
  const auto last = synced_.find(node.meta.name);
  if (last == synced_.end() || last->second.uid != node.meta.uid) return {};
  return std::max(last->second.at + colocation::timesOf(strategy.updateSeconds, 1s) - clock().now(),
                  Duration());
}

Result<Requeue> NodeResourceReconciler::reconcile(const std::string& name) {
  const auto node = cluster_.nodes.get(name);
  const auto config = config_();
  const bool unserved = metrics_.unserved();
  if (!node || !config || !(unserved || metrics_.synced())) {
    synced_.erase(name);
    return {};
  }
  const colocation::Strategy strategy = config->colocation().strategyFor(*node);
  const WallTime now = clock().wall();
  const Result<colocation::CapacityResult> offer =
      unserved ? fail(Fault::NotFound, "the NodeMetric CRD is not installed")
               : colocation::computeCapacity(*node, cluster_.pods.indexed(name), metrics_.get(name).get(),
                                             strategy, now);
  Requeue requeue;
  // The limit prevents an overflow, because a report can be dated centuries ahead.
  if (offer) requeue.within(std::min<WallTime::duration>(offer->staleAfter - now, 24h) + 1ms);
  // Nothing can be calculated before the first valid configuration, but stale values must still be removed.
  if (!config->colocation().known() && (offer || offer.failedWith(Fault::Invalid))) return requeue;

  const ExtendedResources extended =
      offer ? ExtendedResources{offer->resources(), offer->batch.origin} : ExtendedResources{};
  const bool exact = shows(*node, extended.resources);
  const Duration wait = holdBack(*node, strategy);
  const auto differs = [&](const Resources& shown) {
    return colocation::differsMuch(colocation::extendedResourcesIn(shown), extended.resources,
                                   strategy.diffThreshold);
  };
  if (wait > Duration() && !differs(node->allocatable) && !differs(node->capacity)) {
    if (!exact) requeue.within(wait);
    return requeue;
  }
  if (!exact) {
    const bool written = EBB_TRY(writeExtendedResources(client_, node->meta, extended));
    if (written && !offer)
      log::info("node {} no longer offers batch or mid resources: {}", name, offer.error().message);
  }
  synced_[name] = {node->meta.uid, clock().now()};
  return requeue;
}

}  // namespace ebb::controller
