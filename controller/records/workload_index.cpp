#include "controller/records/workload_index.h"

#include "diagnosis/workload/listed_stop.h"

namespace ebb::controller {
namespace {

// A deletion that no history takes, as in a namespace that is going, is remembered this long.
constexpr Duration kRememberDeletionFor = 1h;

std::string historyKeyFor(const Pod& pod) { return historyKeyOf(pod.meta.ns, historyOwnerOf(pod)); }

// A pod that finishes by itself, or never had a node, is not stopped.
bool beginsStop(const kube::Change<Pod>& change) {
  const Pod& pod = change.latest();
  if (pod.nodeName.empty()) return false;
  if (!change.before) return pod.meta.deleting() && !pod.finishedOnNode();
  return diagnosis::isRunning(*change.before) &&
         (!change.after || pod.meta.deleting() || !pod.stopReason.empty());
}

void countPod(IndexedWorkload& workload, const Pod& pod, int64_t sign) {
  workload.owner = historyOwnerOf(pod);
  workload.pods += sign;
  if (!diagnosis::isRunning(pod)) return;
  workload.running.toggle(pod.meta.uid);
  const std::string revision = pod.revision();
  workload.revisions[revision] += sign;
  if (workload.revisions[revision] == 0) workload.revisions.erase(revision);
}

}  // namespace

WorkloadIndex::WorkloadIndex(Cluster& cluster, kube::Store<WorkloadHistory>& histories,
                             std::function<void(const std::string&)> changed)
    : clock_(cluster.clock()), changed_(std::move(changed)) {
  cluster.pods.onChange([this](const auto& change) { see(change); });
  cluster.podTeardowns.onChange([this](const auto& change) { see(change, &IndexedWorkload::records); });
  cluster.restarts.onChange([this](const auto& change) { see(change, &IndexedWorkload::restarts); });
  histories.onChange([this](const auto& change) { see(change); });
  // A list does not show the pods that came and went before it.
  cluster.pods.onSync([this] {
    const std::scoped_lock lock(mutex_);
    watchedSince_ = clock_.wall();
  });
}

void WorkloadIndex::see(const kube::Change<Pod>& change) {
  const std::string before = change.before ? historyKeyFor(*change.before) : "";
  const std::string after = change.after ? historyKeyFor(*change.after) : "";
  if (before == after && diagnosis::isRunning(*change.before) == diagnosis::isRunning(*change.after) &&
      change.before->revision() == change.after->revision())
    return;
  const Pod& pod = change.latest();
  const std::string& key = change.after ? after : before;
  {
    const std::scoped_lock lock(mutex_);
    if (change.before) countPod(workloads_[before], *change.before, -1);
    if (change.after) countPod(workloads_[after], *change.after, 1);
    workloads_[key].changedAt = clock_.now();
    if (beginsStop(change)) {
      const WallTime now = clock_.wall();
      const WallTime startedAt =
          change.late ? std::min(pod.meta.deletionRequestedAt().value_or(now), now) : now;
      workloads_[key].deletions.emplace(pod.meta.uid, diagnosis::unrecordedStopOf(pod, startedAt));
    }
    if (change.before && workloads_[before].empty()) workloads_.erase(before);
    forgetOldDeletions();
  }
  changed_(key);
  if (change.before && before != key) changed_(before);
}

template <class Record>
void WorkloadIndex::see(const kube::Change<Record>& change, auto IndexedWorkload::*byName) {
  for (const auto& record : {change.before, change.after}) {
    if (!record) continue;
    const Workload owner = historyOwnerOf(*record);
    const std::string key = historyKeyOf(record->spec.pod.ns, owner);
    {
      const std::scoped_lock lock(mutex_);
      IndexedWorkload& workload = workloads_[key];
      workload.owner = owner;
      if (change.after && historyKeyOf(*change.after) == key) {
        (workload.*byName)[record->meta.name] = change.after;
        workload.changedAt = clock_.now();
      } else {
        (workload.*byName).erase(record->meta.name);
      }
      if (workload.empty()) workloads_.erase(key);
    }
    changed_(key);
  }
}

void WorkloadIndex::see(const kube::Change<WorkloadHistory>& change) {
  const std::string key = change.latest().meta.key();
  const diagnosis::CountedStops counted(change.latest().status);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = workloads_.find(key); found != workloads_.end()) {
      IndexedWorkload& workload = found->second;
      std::erase_if(workload.deletions, [&](const auto& entry) {
        return counted.contain(entry.first, entry.second.status.startedAt);
      });
      // The stops that had no record are lost with their history.
      if (!change.after) workload.watchedSince = clock_.wall();
      if (workload.empty()) workloads_.erase(found);
    }
  }
  changed_(key);
}

void WorkloadIndex::forgetOldDeletions() {
  if (clock_.now() - sweptAt_ < 1min) return;
  sweptAt_ = clock_.now();
  const WallTime oldest = after(clock_.wall(), -kRememberDeletionFor);
  for (auto& [key, workload] : workloads_) {
    const auto isOld = [&](const auto& entry) { return entry.second.status.startedAt < oldest; };
    if (std::erase_if(workload.deletions, isOld) > 0)
      workload.watchedSince = std::max(workload.watchedSince, oldest);
  }
  std::erase_if(workloads_, [](const auto& entry) { return entry.second.empty(); });
}

IndexedWorkload WorkloadIndex::of(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = workloads_.find(key);
  IndexedWorkload workload = found == workloads_.end() ? IndexedWorkload() : found->second;
  workload.watchedSince = std::max(workload.watchedSince, watchedSince_);
  return workload;
}

std::vector<std::string> WorkloadIndex::keys() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all(workloads_.size());
  std::ranges::transform(workloads_, all.begin(), [](const auto& entry) { return entry.first; });
  return all;
}

}  // namespace ebb::controller
