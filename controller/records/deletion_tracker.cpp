#include "controller/records/deletion_tracker.h"

#include <algorithm>

namespace ebb::controller {

DeletionTracker::DeletionTracker(Cluster& cluster)
    : nodeTeardowns(kube::kNodeTeardowns.parse,
                    [](const NodeTeardown& record) { return record.spec.node.name; }),
      budgetIndex(cluster.pods, budgets),
      cluster_(cluster) {
  cluster.watches.add(nodeTeardowns, {kube::kNodeTeardowns.resource});
  cluster.watches.add(budgets, {kube::kBudgets.resource});
  cluster.watches.add(attachments, {kube::kAttachments.resource});
  cluster.watches.add(claims, {kube::kNodeClaims.resource}, kube::Need::UsuallyAbsent);
  cluster.pods.onChange([this](const kube::Change<Pod>& change) { see(change); });
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) { see(change); });
}

void DeletionTracker::see(const kube::Change<Pod>& change) {
  const auto& pod = change.after ? change.after : change.before;
  if (pod->nodeName.empty() || (change.after && !pod->meta.deleting())) return;
  const BootTime now = cluster_.clock().now();
  std::unique_lock lock(mutex_);
  const auto [entry, added] = byNode_[pod->nodeName].pods.try_emplace(pod->meta.uid);
  ObservedPod& observed = entry->second;
  if (added) {
    // If the pod was terminating before this process saw it, only the API server's timestamp is available.
    const WallTime wall = cluster_.clock().wall();
    const Duration age =
        change.late ? wall - std::min(pod->meta.deletionRequestedAt().value_or(wall), wall) : 0us;
    observed = {.first = pod, .late = change.late, .deletedAt = now - age};
  }
  // The last version has no finalizers. The earlier version is kept, because they explain the wait.
  const bool released = observed.last && !observed.last->meta.finalizers.empty() &&
                        pod->meta.finalizers.empty() && pod->finished();
  if (!released) observed.last = pod;
  if (!observed.stoppedAt && !pod->containersRun()) observed.stoppedAt = added ? observed.deletedAt : now;
  if (!observed.finishedAt && pod->finishedOnNode()) observed.finishedAt = added ? observed.deletedAt : now;
  if (!change.after) observed.goneAt = now;
  changed(pod->nodeName, lock);
}

void DeletionTracker::see(const kube::Change<kube::Node>& change) {
  const auto& node = change.after ? change.after : change.before;
  const bool cordoned = !diagnosis::cordonOf(*node).empty();
  const bool leaving = cordoned || node->meta.deleting() || !change.after;
  const bool wasLeaving =
      change.before && (!diagnosis::cordonOf(*change.before).empty() || change.before->meta.deleting());
  if (!leaving && !wasLeaving && change.before && change.before->silent == node->silent) return;

  const BootTime now = cluster_.clock().now();
  std::unique_lock lock(mutex_);
  auto& deletions = byNode_[node->meta.name].nodes;
  ObservedNode& observed = deletions[node->meta.uid];
  observed.last = node;
  observed.cordonedAt = cordoned ? std::optional(observed.cordonedAt.value_or(now)) : std::nullopt;
  if (node->meta.deleting() && !observed.deletedAt) observed.deletedAt = now;
  if (!change.after) observed.goneAt = now;
  if (!leaving) deletions.erase(node->meta.uid);
  changed(node->meta.name, lock);
}

// Old entries are removed here and not in a reconciler, because a standby collects them too.
void DeletionTracker::changed(const std::string& node, std::unique_lock<std::mutex>& lock) {
  if (const BootTime now = cluster_.clock().now(); now - sweptAt_ > 1min) {
    sweptAt_ = now;
    const auto isOld = [&](const auto& entry) {
      return entry.second.goneAt && now - *entry.second.goneAt > kRemembered;
    };
    for (auto& [name, deletions] : byNode_) {
      std::erase_if(deletions.nodes, isOld);
      std::erase_if(deletions.pods, isOld);
    }
    std::erase_if(byNode_,
                  [](const auto& entry) { return entry.second.nodes.empty() && entry.second.pods.empty(); });
  }
  lock.unlock();
  for (const auto& handler : handlers_) handler(node);
}

std::vector<std::string> DeletionTracker::nodeNames() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names(byNode_.size());
  std::ranges::transform(byNode_, names.begin(), [](const auto& entry) { return entry.first; });
  return names;
}

void DeletionTracker::markRecorded(const std::string& node, const std::string& podUid) {
  const std::scoped_lock lock(mutex_);
  auto& pods = byNode_[node].pods;
  if (const auto found = pods.find(podUid); found != pods.end()) found->second.recorded = true;
}

ObservedDeletions DeletionTracker::of(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  const auto found = byNode_.find(node);
  return found == byNode_.end() ? ObservedDeletions() : found->second;
}

// The record still names the drainer if the Node was removed while this process was not running.
const Drainer& DeletionTracker::drainerOf(const std::string& name) const {
  const std::string* recorded = nullptr;
  const auto records = nodeTeardowns.indexed(name);
  for (const auto& record : records) {
    if (record->status.outcome != Outcome::Returned) recorded = &record->status.drainer;
  }
  const ObservedDeletions deletions = of(name);
  if (!deletions.nodes.empty()) return diagnosis::drainerAtWork(*deletions.nodes.begin()->second.last);
  return drainerNamed(recorded == nullptr ? "" : *recorded);
}

diagnosis::NodeHealth DeletionTracker::healthOf(const std::string& name) const {
  const auto node = cluster_.nodes.get(name);
  if (!node) return diagnosis::NodeHealth::Gone;
  return diagnosis::nodeHealth(node->silent, cluster_.agents.absent(name));
}

}  // namespace ebb::controller
