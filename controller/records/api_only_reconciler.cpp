#include "controller/records/api_only_reconciler.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "diagnosis/findings/findings.h"
#include "diagnosis/open_record.h"

namespace ebb::controller {
namespace {

// After a pod is removed, its agent has this long to write a record with better evidence.
constexpr Duration kAgentWritesWithin = 10s;

bool sameVerdict(const PodTeardown::Status& a, const PodTeardown::Status& b) {
  return a.state == b.state &&
         std::ranges::equal(a.causes, b.causes, {}, diagnosis::changeKey, diagnosis::changeKey);
}

bool isOnlyOrphaned(const PodTeardown::Status& status) {
  return status.causes.size() == 1 && status.causes.front().code == Code::NodeDeletedUndrained &&
         !status.forced;
}

// After a conflict the watch delivers the newer version, which queues the key again.
Result<> ignoringConflict(const Result<json::Document>& reply) {
  return reply.failedWith(Fault::Conflict) ? Result<>() : orGone(reply);
}

}  // namespace

ApiOnlyReconciler::ApiOnlyReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker)
    : Reconciler("stand-in", cluster), deletions_(std::move(tracker)) {
  const auto wake = [this](const std::string& node) { queue_.add(node, cluster_.agents.presentFor(node)); };
  deletions_->onChange(wake);
  cluster.podTeardowns.onChange([this, wake](const kube::Change<PodTeardown>& change) {
    if (change.after && cluster_.identities.contradict(*change.after))
      queue_.add(change.after->spec.node.name);
    if (!change.after || change.after->status.complete()) return;
    wake(change.after->spec.node.name);
    // These need work beside a live agent too. The Node may already have registered again, because Nodes
    // arrive on a separate watch.
    if (isOnlyOrphaned(change.after->status) || change.after->status.evidence == Evidence::ApiOnly)
      queue_.add(change.after->spec.node.name);
  });
  cluster.pods.onChange([this](const kube::Change<Pod>& change) {
    const auto record = cluster_.podTeardowns.get(change.latest().meta.uid);
    if (record && cluster_.identities.contradict(*record)) queue_.add(record->spec.node.name);
  });
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (!change.before) queue_.add(change.after->meta.name);
  });
  cluster.tracers.onChange([wake](const kube::Change<NodeTracer>& change) {
    if (!change.after) wake(change.before->meta.name);
  });
}

void ApiOnlyReconciler::onStartedLeading() {
  for (const std::string& node : deletions_->nodeNames()) queue_.add(node);
  for (const auto& record : cluster_.podTeardowns.all()) queue_.add(record->spec.node.name);
}

Result<Requeue> ApiOnlyReconciler::reconcile(const std::string& node) {
  const ObservedDeletions deletions = deletions_->of(node);
  auto open = cluster_.podTeardowns.indexed(node);
  for (const auto& record : open) EBB_TRY(removeIfFalse(*record));
  std::erase_if(open, [&](const auto& record) {
    return record->status.complete() || !cluster_.identities.accept(*record);
  });
  for (const auto& record : open) EBB_TRY(withdrawIfStaying(*record));
  const Duration present = cluster_.agents.presentFor(node);
  if (present > Duration::zero()) {
    Requeue requeue = deletions.pods.empty() && open.empty() ? Requeue{} : Requeue{present};
    for (const auto& record : open) EBB_TRY(finishIfOwn(*record, deletions, requeue));
    return requeue;
  }

  const auto current = cluster_.nodes.get(node);
  const auto tracer = cluster_.tracers.get(node);
  std::string nodeUid = deletions.nodes.empty() ? "" : deletions.nodes.begin()->first;
  if (current) nodeUid = current->meta.uid;
  // If the agent sent a heartbeat a full period after the pod was gone, it chose to write no record.
  const BootTime agentsUntil =
      tracer ? clock().now() - kAgentAbsentAfter - kHeartbeatPeriod : BootTime::min();
  Requeue requeue;
  for (const auto& [uid, observed] : deletions.pods) {
    if (!observed.goneAt) requeue.within(1s);
    if (observed.recorded) continue;
    if (!observed.goneAt || *observed.goneAt > agentsUntil) EBB_TRY(writeRecord(observed, nodeUid));
  }
  for (const auto& record : open) {
    const bool recorded =
        record->status.evidence == Evidence::ApiOnly && deletions.pods.contains(record->spec.pod.uid);
    if (!recorded && !hasPod(*record)) EBB_TRY(close(*record));
  }
  return requeue;
}

bool ApiOnlyReconciler::hasPod(const PodTeardown& record) const {
  const auto pod = cluster_.pods.get(record.spec.pod.key());
  return pod && pod->meta.uid == record.spec.pod.uid;
}

// An agent that has returned does not know of the records from its absence. It replaces one only if it has a
// record of its own, which it may not have with --record=notable.
Result<> ApiOnlyReconciler::finishIfOwn(const PodTeardown& record, const ObservedDeletions& deletions,
                                        Requeue& requeue) {
  if (record.status.evidence != Evidence::ApiOnly) return {};
  const auto observed = deletions.pods.find(record.spec.pod.uid);
  if (observed == deletions.pods.end()) return hasPod(record) ? Result<>() : close(record);
  const std::optional<BootTime>& goneAt = observed->second.goneAt;
  const Duration wait = goneAt.value_or(clock().now()) + kAgentWritesWithin - clock().now();
  if (wait <= Duration::zero()) return writeRecord(observed->second, record.spec.node.uid);
  requeue.within(wait);
  return {};
}

Result<> ApiOnlyReconciler::writeRecord(const ObservedPod& observed, const std::string& nodeUid) {
  const Pod& pod = *observed.first;
  const auto stored = cluster_.podTeardowns.get(pod.meta.uid);
  // The removal of a false record does not queue this node, so this asks for a retry.
  if (stored && cluster_.identities.contradict(*stored))
    return fail(Fault::Conflict, "a false record has its name");
  if (stored && stored->status.complete()) deletions_->markRecorded(pod.nodeName, pod.meta.uid);
  if (stored && (stored->status.evidence != Evidence::ApiOnly || stored->status.complete())) return {};

  PodTeardown record = diagnosis::diagnoseFromApi(
      {.first = pod,
       .last = *observed.last,
       .sawFirstDelete = !observed.late,
       .gone = observed.goneAt.has_value(),
       .startedAt = after(clock().wall(), observed.deletedAt - clock().now()),
       .elapsed = observed.goneAt.value_or(clock().now()) - observed.deletedAt,
       .finishedAfter =
           observed.stoppedAt ? std::optional(*observed.stoppedAt - observed.deletedAt) : std::nullopt,
       .node = deletions_->healthOf(pod.nodeName),
       .nodeUid = nodeUid,
       .wasUnreachable = stored && stored->status.hasCause(Code::NodeUnreachable),
       .leftOnPurpose = isLeftOnPurpose(pod, deletions_->drainerOf(pod.nodeName))});
  const kube::Resource& resource = kube::kPodTeardowns.resource;
  Result<> written;
  if (stored && !sameVerdict(stored->status, record.status)) {
    record.meta.resourceVersion = stored->meta.resourceVersion;
    written = ignoringConflict(client_.replace({resource, pod.meta.uid}, kube::toObject(record)));
  } else if (!stored && (record.status.complete() || !record.status.causes.empty())) {
    const auto created = client_.create(resource, kube::toObject(record));
    if (created && record.status.complete()) deletions_->markRecorded(pod.nodeName, pod.meta.uid);
    written = ignoringConflict(created);
  }
  return written;
}

// A false record with a pod's UID as its name would keep the pod's own agent from writing the true one.
Result<> ApiOnlyReconciler::removeIfFalse(const PodTeardown& record) {
  if (!cluster_.identities.contradict(record)) return {};
  log::warn("deleting the record {} from node {}, because the Pod with that UID has another name or node",
            record.meta.name, record.spec.node.name);
  return orGone(client_.remove({kube::kPodTeardowns.resource, record.meta.name},
                               {record.meta.uid, record.meta.resourceVersion}));
}

// A record opens when a pod's Node is deleted. If the Node registers again in time, the pod stays.
Result<> ApiOnlyReconciler::withdrawIfStaying(const PodTeardown& record) {
  const auto node = cluster_.nodes.get(record.spec.node.name);
  const auto pod = cluster_.pods.get(record.spec.pod.key());
  const bool stays = pod && record.describes(*pod) && !pod->meta.deleting();
  if (!isOnlyOrphaned(record.status) || !stays || !node || node->meta.uid == record.spec.node.uid) return {};
  return orGone(client_.remove({kube::kPodTeardowns.resource, record.meta.name},
                               {record.meta.uid, record.meta.resourceVersion}));
}

// This is a patch, because an agent of a later release may have written fields that this release does not
// know.
Result<> ApiOnlyReconciler::close(PodTeardown record) {
  diagnosis::closeUnseen(record.status);
  Json closed = kube::toObject(record);
  Json patch{{"metadata", closed["metadata"]}};
  for (const char* field : {"state", "evidence", "processesAlive"})
    patch["status"][field] = closed["status"][field];
  return ignoringConflict(client_.mergePatch({kube::kPodTeardowns.resource, record.meta.name}, patch));
}

}  // namespace ebb::controller
