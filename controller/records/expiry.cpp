#include "controller/records/expiry.h"

#include <algorithm>

namespace ebb::controller {

Expired expired(const std::vector<const TeardownStatus*>& records, const Retention& retention, WallTime now) {
  Expired result;
  std::vector<size_t> kept;
  for (size_t i = 0; i < records.size(); ++i) {
    if (!records[i]->complete()) continue;
    const Duration left = retention.age - std::clamp<std::chrono::microseconds>(now - records[i]->endedAt(),
                                                                                0us, 24h * 365 * 30);
    (left <= Duration::zero() ? result.now : kept).push_back(i);
    if (left > Duration::zero()) result.next = std::min(result.next.value_or(left), left);
  }
  const size_t remaining = records.size() - result.now.size();
  const auto surplus =
      static_cast<ptrdiff_t>(std::min(remaining - std::min<size_t>(remaining, retention.count), kept.size()));
  std::ranges::partial_sort(kept, kept.begin() + surplus, {}, [&](size_t i) {
    return std::pair(!records[i]->healthy(), records[i]->endedAt());
  });
  result.now.insert(result.now.end(), kept.begin(), kept.begin() + surplus);
  return result;
}

ExpiryReconciler::ExpiryReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker,
                                   Retention retention)
    : Reconciler("expiry", cluster.clock()),
      cluster_(cluster),
      deletions_(std::move(tracker)),
      retention_(retention) {
  // A pass reads every record, so passes are spaced however fast records come.
  const auto wakeOn = [this](auto& store, const kube::Resource& resource) {
    store.onChange([this, &store, &resource](const auto& change) {
      if (change.after)
        queue().add(resource.plural, change.late || store.size() > retention_.count
                                         ? 2s
                                         : std::min<Duration>(retention_.age, 1min));
    });
  };
  wakeOn(cluster.podTeardowns, kube::kPodTeardowns.resource);
  wakeOn(deletions_->nodeTeardowns, kube::kNodeTeardowns.resource);
}

template <class Record>
Result<> ExpiryReconciler::expire(const kube::Store<Record>& store, const kube::Resource& resource) {
  const auto records = store.all();
  std::vector<const TeardownStatus*> statuses;
  statuses.reserve(records.size());
  for (const auto& record : records) statuses.push_back(&record->status);
  const Expired due = expired(statuses, retention_, cluster_.clock().wall());
  if (due.next) queue().add(resource.plural, std::max<Duration>(*due.next, 2s));
  for (const size_t index : due.now) {
    const Meta& meta = records[index]->meta;
    // The version, since a node's finished episode can reopen.
    EBB_TRY(orGone(cluster_.client.remove({resource, meta.name}, {meta.uid, meta.resourceVersion})));
  }
  return {};
}

Result<> ExpiryReconciler::reconcile(const std::string& plural) {
  if (plural == kube::kPodTeardowns.resource.plural)
    return expire(cluster_.podTeardowns, kube::kPodTeardowns.resource);
  return expire(deletions_->nodeTeardowns, kube::kNodeTeardowns.resource);
}

}  // namespace ebb::controller
