#include "controller/quota/cache.h"

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kStandingDown{"ebb_quota_standing_down",
                                        "1 while koord-scheduler is active, and quotas are left to it."};

}  // namespace

QuotaCache::QuotaCache(Cluster& cluster, quota::Release release)
    : scheduler_(cluster, quota::kSchedulerNamespace, quota::kSchedulerLease, [this] { wake({}); }),
      state_(release, cluster.clock(),
             [&cluster](const std::string& node) { return cluster.agents.presentFor(node); }) {
  using quota::QuotaState;
  cluster.pods.onChange([this](const kube::Change<Pod>& change) {
    with(
        [&](QuotaState& state) { state.setPod(change.after ? change.after : change.before, !change.after); });
  });
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    with([&](QuotaState& state) {
      state.setRecord(change.after ? change.after : change.before, !change.after);
    });
  });
  quotas.onChange([this](const kube::Change<quota::ElasticQuota>& change) {
    with([&](QuotaState& state) {
      state.setQuota(change.after ? change.after : change.before, !change.after);
    });
  });
  cluster.tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    with([&](QuotaState& state) { state.agentChanged(change.latest().meta.name); });
  });
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    const auto allocatable = [](const auto& node) { return node ? node->allocatable : Resources(); };
    with([&](QuotaState& state) {
      state.changeAllocatable(allocatable(change.before), allocatable(change.after));
    });
  });
  quotas.onSync([this] { wake({}); });
  quotas.onUnserved([this] { wake({}); });
  cluster.watches.add(quotas, {quota::kElasticQuotas.resource}, kube::Need::IfServed);
}

void QuotaCache::with(const std::function<void(quota::QuotaState&)>& use) {
  const std::scoped_lock lock(mutex_);
  const uint64_t revision = state_.revision();
  state_.review();
  use(state_);
  const auto nextReview = state_.review();
  if (state_.revision() != revision) {
    wake({});
  } else if (nextReview) {
    wake(*nextReview);
  }
}

bool QuotaCache::isActive() {
  const Duration activeFor = scheduler_.activeFor();
  const bool other = activeFor > Duration::zero();
  if (standingDown_.exchange(other) != other) {
    if (other) {
      log::warn(
          "quota: standing down, because koord-scheduler is active (Lease {}/{}); pods with the gate {} wait",
          quota::kSchedulerNamespace, quota::kSchedulerLease, quota::kGate);
    } else {
      log::info("quota: koord-scheduler has stopped, so this controller takes over");
    }
  }
  metrics::set(kStandingDown, {}, other ? 1 : 0);
  if (other) wake(activeFor);
  return !other && quotas.synced();
}

void QuotaCache::wake(Duration delay) const {
  for (const auto& listener : listeners_) listener(delay);
}

}  // namespace ebb::controller
