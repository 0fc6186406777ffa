#include "controller/records/history_reconciler.h"

#include <nlohmann/json.hpp>

#include "kube/workloads.h"

namespace ebb::controller {
namespace {

// A history is written when its workload has been quiet this long, and at least this often until then.
constexpr Duration kQuietFor = 500ms;
constexpr Duration kWriteEvery = 15s;
// A record usually follows its pod within this time.
constexpr Duration kRecordFollowsWithin = 10s;
// A record waits no longer for its history, or the records would grow without limit while no history is
// written.
constexpr Duration kHoldRecordFor = 1min;
constexpr Duration kAnnounceWithin = 10min;
// Above this number, a history goes as soon as its workload has no pod and no record.
constexpr size_t kManyHistories = 10'000;
constexpr int kHistoryWritesPerSecond = 100;

// Returns whether more stops or records of the same rollout are about to come.
bool isRollingOut(const WorkloadHistory& history, const IndexedWorkload& workload, WallTime now) {
  const auto& stops = history.status.stops;
  if (stops.empty() || now - stops.back().status.startedAt > diagnosis::kRolloutGap) return false;
  return workload.revisions.size() > 1 || std::ranges::any_of(stops, [&](const ListedStop& stop) {
           return !stop.status.complete() ||
                  (!stop.recorded && now - stop.status.endedAt() < kRecordFollowsWithin);
         });
}

std::string noteOn(const Cause& cause, const StopTotals& rollout) {
  return fmt::format("In {} of {}. {} {}", podCountOf(cause),
                     counted(static_cast<size_t>(rollout.stops), "stopped pod"), cause.fullDetail(),
                     cause.fix);
}

std::string noteOn(const Harm& harm, const StopTotals& rollout) {
  return fmt::format("{} in all, in {} of {}. In the first: {} {}", harm.count, podCountOf(harm),
                     counted(static_cast<size_t>(rollout.stops), "stopped pod"), harm.detail, harm.fix);
}

}  // namespace

HistoryReconciler::HistoryReconciler(Cluster& cluster, Duration keepFor, Publish publish,
                                     diagnosis::HistoryLimits limits)
    : Reconciler("history", cluster),
      keepFor_(keepFor),
      publish_(std::move(publish)),
      limits_(limits),
      index_(cluster, histories, [this](const std::string& key) { queue_.add(key, kQuietFor); }) {
  cluster.watches.add(namespaces, {.resource = kube::kNamespaces.resource, .metadataOnly = true});
  cluster.watches.add(histories, {kube::kHistories.resource}, kube::Need::IfServed);
  histories.onSync([this] { queueAll(); });
}

void HistoryReconciler::onStartedLeading() {
  client_ = client_.withOwnRateLimit(kHistoryWritesPerSecond);
  announced_.clear();
  queueAll();
}

void HistoryReconciler::queueAll() {
  for (const std::string& key : index_.keys()) queue_.add(key);
  for (const auto& history : histories.all()) queue_.add(history->meta.key());
}

Result<Requeue> HistoryReconciler::reconcile(const std::string& key) {
  // The index forgets a deletion only after the store has it, so the index is read first.
  const IndexedWorkload workload = index_.of(key);
  const auto stored = histories.get(key);
  const auto ns = namespaces.get(key.substr(0, key.find('/')));
  if (!stored) announced_.erase(key);
  // Namespaces arrive on a watch of their own.
  if (!ns) return workload.pods > 0 ? Requeue{kWriteEvery} : Requeue{};
  if (!histories.synced() || ns->meta.deleting()) return {};

  const WallTime now = clock().wall();
  const WorkloadHistory before =
      stored ? *stored : WorkloadHistory{.meta = {.ns = ns->meta.name}, .spec = {workload.owner}};
  const auto changed = diagnosis::advanceHistory(before, factsOf(workload, ns->meta), limits_);
  const bool rollsOut = isRollingOut(changed ? *changed : before, workload, now);
  if (changed) {
    const Duration untilDue = stored ? kWriteEvery - (now - stored->status.updatedAt) : Duration::zero();
    const Duration untilQuiet = workload.changedAt + kQuietFor - clock().now();
    if (const Duration wait = rollsOut ? untilDue : std::min(untilDue, untilQuiet);
        wait > 0s && wait <= kWriteEvery)
      return Requeue{wait};
    EBB_TRY(write(*changed));
    return {};
  }
  if (!stored) return {};
  if (rollsOut) return Requeue{kRecordFollowsWithin};
  announce(*stored);
  return workload.empty() ? expire(*stored) : Requeue{};
}

diagnosis::HistoryFacts HistoryReconciler::factsOf(const IndexedWorkload& workload, const Meta& ns) const {
  const auto stateOf = [this, name = ns.name](const ListedStop& stop) {
    using enum diagnosis::PodState;
    const auto pod = cluster_.pods.get(keyOf(name, stop.pod));
    if (!pod || pod->meta.uid != stop.uid || (pod->finished() && !pod->meta.deleting())) return Gone;
    return pod->meta.deleting() ? Terminating : Running;
  };
  diagnosis::HistoryFacts facts{.stateOf = stateOf,
                                .runningPods = workload.running.text(),
                                .watchedSince = workload.watchedSince,
                                .now = clock().wall()};
  for (const auto& [revision, pods] : workload.revisions) facts.runningRevisions.push_back(revision);
  // What is older than the namespace belongs to an earlier one of that name, and so to other people.
  for (const auto& [uid, stop] : workload.deletions) {
    if (stop.status.startedAt >= ns.createdAt) facts.deletions.push_back(stop);
  }
  const auto addCounting = [&](const auto& byName, auto& records) {
    for (const auto& [name, record] : byName) {
      if (record->meta.createdAt >= ns.createdAt && cluster_.counts(*record)) records.push_back(record.get());
    }
  };
  addCounting(workload.records, facts.records);
  addCounting(workload.restarts, facts.restarts);
  return facts;
}

// After a conflict the watch delivers the newer version, which queues the key again.
Result<> HistoryReconciler::write(const WorkloadHistory& history) {
  const kube::Resource& resource = kube::kHistories.resource;
  const auto written =
      history.meta.resourceVersion.empty()
          ? client_.create(resource, kube::toObject(history), history.meta.ns)
          : client_.replace({resource, history.meta.name, history.meta.ns}, kube::toObject(history));
  return written.failedWith(Fault::Conflict) ? Result<>() : orGone(written);
}

void HistoryReconciler::announce(const WorkloadHistory& history) {
  const kube::WorkloadKind* kind = kube::workloadKindNamed(history.spec.workload.kind);
  const StopTotals rollout = kind == nullptr ? StopTotals() : diagnosis::latestRolloutOf(history);
  if (rollout.notable == 0 || clock().wall() - rollout.to > kAnnounceWithin) return;
  const std::string occasion =
      fmt::format("{} {} {}", formatMicros(rollout.from), rollout.notable, rollout.open);
  if (std::exchange(announced_[history.meta.key()], occasion) == occasion) return;
  int number = 0;
  const auto publish = [&](const auto& finding) {
    if (!finding.warns()) return;
    const std::string about =
        finding.container.empty() ? "" : fmt::format("Container {}: ", finding.container);
    publish_({.regarding = {kind->resource, history.spec.workload.name, history.meta.ns},
              .reason = nameOf(finding.code),
              .action = "Rollout",
              .note = about + noteOn(finding, rollout),
              .occasion = fmt::format("{} {}", occasion, ++number)});
  };
  std::ranges::for_each(rollout.harms, publish);
  std::ranges::for_each(rollout.causes, publish);
}

Result<Requeue> HistoryReconciler::expire(const WorkloadHistory& history) {
  const Duration left =
      keepFor_ - std::clamp<Duration>(clock().wall() - history.status.updatedAt, 0s, keepFor_);
  if (left > 0s && histories.size() <= kManyHistories) return Requeue{left};
  const Meta& meta = history.meta;
  const auto removed =
      client_.remove({kube::kHistories.resource, meta.name, meta.ns}, {meta.uid, meta.resourceVersion});
  if (!removed.failedWith(Fault::Conflict)) EBB_TRY(orGone(removed));
  return {};
}

std::function<bool(const PodTeardown&)> HistoryReconciler::awaitedRecords() const {
  return [this, known = std::map<std::string, diagnosis::CountedStops>()](const PodTeardown& record) mutable {
    const auto ns = namespaces.get(record.spec.pod.ns);
    const WallTime arrivedAt = std::max(record.status.endedAt(), record.meta.createdAt.value_or(WallTime()));
    if (!histories.synced() || !ns || ns->meta.deleting() ||
        std::chrono::abs(clock().wall() - arrivedAt) > kHoldRecordFor)
      return false;
    const std::string key = historyKeyOf(record);
    if (!known.contains(key)) {
      const auto history = histories.get(key);
      if (!history) return true;
      known.emplace(key, history->status);
    }
    return !known.at(key).containRecordOf(record.spec.pod.uid, record.status.startedAt);
  };
}

}  // namespace ebb::controller
