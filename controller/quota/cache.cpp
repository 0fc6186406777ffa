#include "controller/quota/cache.h"

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kStandingDown{"ebb_quota_standing_down",
                                        "1 while koord-scheduler is active, and quotas are left to it."};

}  // namespace

QuotaAccounts::QuotaAccounts(Cluster& cluster, quota::Release release)
    : scheduler_(cluster, quota::kSchedulerNamespace, quota::kSchedulerLease, [this] { wake({}); }),
      books_(release, cluster.clock(),
             [&cluster](const std::string& node) { return cluster.agents.presentFor(node); }) {
  using quota::Books;
  cluster.pods.onChange([this](const kube::Change<Pod>& change) {
    with([&](Books& books) { books.setPod(change.after ? change.after : change.before, !change.after); });
  });
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    with([&](Books& books) { books.setRecord(change.after ? change.after : change.before, !change.after); });
  });
  quotas.onChange([this](const kube::Change<quota::ElasticQuota>& change) {
    with([&](Books& books) { books.setQuota(change.after ? change.after : change.before, !change.after); });
  });
  cluster.tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    with([&](Books& books) { books.agentChanged(change.latest().meta.name); });
  });
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    const auto allocatable = [](const auto& node) { return node ? node->allocatable : Resources(); };
    with([&](Books& books) {
      books.changeAllocatable(allocatable(change.before), allocatable(change.after));
    });
  });
  quotas.onSync([this] { wake({}); });
  cluster.watches.add(quotas, {quota::kElasticQuotas.resource}, kube::Need::IfServed);
}

void QuotaAccounts::with(const std::function<void(quota::Books&)>& use) {
  const std::scoped_lock lock(mutex_);
  const uint64_t revision = books_.revision();
  books_.review();
  use(books_);
  const auto nextReview = books_.review();
  if (books_.revision() != revision) {
    wake({});
  } else if (nextReview) {
    wake(*nextReview);
  }
}

bool QuotaAccounts::inCharge() {
  const Duration rivalFor = scheduler_.activeFor();
  const bool rival = rivalFor > Duration::zero();
  if (standingDown_.exchange(rival) != rival) {
    if (rival) {
      log::warn(
          "quota: standing down, since koord-scheduler is active (Lease {}/{}); pods with the gate {} wait",
          quota::kSchedulerNamespace, quota::kSchedulerLease, quota::kGate);
    } else {
      log::info("quota: koord-scheduler has stopped; taking over");
    }
  }
  metrics::set(kStandingDown, {}, rival ? 1 : 0);
  if (rival) wake(rivalFor);
  return !rival && quotas.synced();
}

void QuotaAccounts::wake(Duration delay) const {
  for (const auto& listener : listeners_) listener(delay);
}

}  // namespace ebb::controller
