#include "controller/records/expiry.h"

#include <algorithm>
#include <future>

namespace ebb::controller {
namespace {

// One connection can delete only as fast as etcd commits, so a backlog gets several.
Result<> removeAll(const kube::Client& client, const kube::Resource& resource,
                   const std::vector<const Meta*>& records) {
  constexpr size_t kMaxConnections = 32;
  constexpr size_t kRecordsForEach = 100;
  std::atomic<size_t> next = 0;
  const auto removeRest = [&]() -> Result<> {
    for (size_t at = next++; at < records.size(); at = next++) {
      const Meta& meta = *records[at];
      // The version is a precondition, because a node's finished episode can open again.
      EBB_TRY(orGone(client.remove({resource, meta.name}, {meta.uid, meta.resourceVersion})));
    }
    return {};
  };
  std::vector<std::future<Result<>>> others(std::min(records.size() / kRecordsForEach, kMaxConnections - 1));
  for (auto& other : others) other = std::async(std::launch::async, removeRest);
  EBB_TRY(removeRest());
  for (auto& other : others) EBB_TRY(other.get());
  return {};
}

}  // namespace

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
    return std::pair(records[i]->needsAttention(), records[i]->endedAt());
  });
  result.now.insert(result.now.end(), kept.begin(), kept.begin() + surplus);
  return result;
}

ExpiryReconciler::ExpiryReconciler(Cluster& cluster, DeletionTracker& deletions,
                                   const RecordExporter& exporter, const HistoryReconciler& histories,
                                   Retention retention)
    : Reconciler("expiry", cluster), exporter_(exporter), histories_(histories), retention_(retention) {
  watch(cluster.podTeardowns, kube::kPodTeardowns.resource);
  watch(deletions.nodeTeardowns, kube::kNodeTeardowns.resource);
  watch(cluster.restarts, kube::kRestarts.resource);
}

// Only its agent can finish an open restart, and that may have gone with its node. Returns when to look
// again.
Result<Duration> ExpiryReconciler::expireOpen(const ContainerRestart& record) {
  constexpr Duration kAgentFinishesWithin = 10min;
  const auto pod = cluster_.pods.get(record.spec.pod.key());
  if ((!pod || pod->meta.uid != record.spec.pod.uid) &&
      clock().wall() - record.status.endedAt() > kAgentFinishesWithin)
    EBB_TRY(orGone(client_.remove({kube::kRestarts.resource, record.meta.name},
                                  {record.meta.uid, record.meta.resourceVersion})));
  return kAgentFinishesWithin;
}

void ExpiryReconciler::onStartedLeading() { client_ = client_.withOwnRateLimit(kRecordsPerSecond); }

template <class Record>
void ExpiryReconciler::watch(kube::Store<Record>& store, const kube::Resource& resource) {
  const Task pass = addTask(resource.plural, [this, &store, &resource] { return expire(store, resource); });
  // A pass reads every record, so passes are at least two seconds apart however fast records arrive.
  store.onChange([this, &store, pass](const kube::Change<Record>& change) {
    if (change.after)
      pass(change.late || store.size() > retention_.count ? 2s : std::min<Duration>(retention_.age, 1min));
  });
}

template <class Record>
Result<Requeue> ExpiryReconciler::expire(const kube::Store<Record>& store, const kube::Resource& resource) {
  const auto records = store.all();
  std::vector<const TeardownStatus*> statuses;
  statuses.reserve(records.size());
  for (const auto& record : records) statuses.push_back(&record->status);
  Expired due = expired(statuses, retention_, clock().wall());

  const auto isAwaited = histories_.awaitedRecords();
  std::vector<const Meta*> unneeded;
  for (const size_t index : due.now) {
    bool isNeeded = !diagnosis::isSettled(*records[index]) || exporter_.hasYetToTry(*records[index]);
    if constexpr (std::is_same_v<Record, PodTeardown>) isNeeded = isNeeded || isAwaited(*records[index]);
    if (isNeeded) {
      due.next = 0s;
    } else {
      unneeded.push_back(&records[index]->meta);
    }
  }
  EBB_TRY(removeAll(client_, resource, unneeded));
  if constexpr (std::is_same_v<Record, ContainerRestart>) {
    for (const auto& record : records) {
      if (!record->status.complete())
        due.next = std::min(due.next.value_or(1h), EBB_TRY(expireOpen(*record)));
    }
  }
  return due.next ? Requeue{std::max<Duration>(*due.next, 2s)} : Requeue{};
}

}  // namespace ebb::controller
