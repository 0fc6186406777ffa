#include "controller/records/outage_reconciler.h"

#include "base/encode.h"
#include "diagnosis/workload/services.h"
#include "kube/workloads.h"

namespace ebb::controller {
namespace {

// An agent can write the record again for this long, and so remove the harm.
constexpr Duration kRememberOutageFor = 10min;
constexpr Duration kLongestOutage = 24h;
constexpr Duration kLongestFailover = 30s;
constexpr Duration kFirstOutageUpdate = 10s;

// A DaemonSet has no replicas that could stand in for each other, and a Job has no readiness.
std::optional<size_t> replicatedWorkloadOf(const Pod& pod) {
  if (!pod.workload || (pod.workload->kind != "Deployment" && pod.workload->kind != "StatefulSet"))
    return std::nullopt;
  return std::hash<std::string>()(historyKeyOf(pod.meta.ns, *pod.workload));
}

std::optional<size_t> readyIn(const std::shared_ptr<const Pod>& pod) {
  return pod && pod->ready && !pod->meta.deleting() && !pod->finished() ? replicatedWorkloadOf(*pod)
                                                                        : std::nullopt;
}

// While an outage lasts, its record is written each time that its length has doubled.
Duration nextUpdateAfter(Duration length) {
  const Duration next = std::max(2 * length, kFirstOutageUpdate);
  return length < diagnosis::kAwaitReplicaFor ? std::min(next, diagnosis::kAwaitReplicaFor) : next;
}

}  // namespace

OutageReconciler::OutageReconciler(Cluster& cluster) : Reconciler("outage", cluster) {
  cluster.pods.onChange([this](const auto& change) { see(change); });
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    if (change.after && followed(change.after->meta.name)) queue_.add(change.after->meta.name);
  });
  cluster.lacksOutage = [this](const PodTeardown& record) {
    return record.status.complete() && record.status.outage() == nullptr && followed(record.meta.name);
  };
}

void OutageReconciler::onStartedLeading() {
  for (const auto& record : cluster_.podTeardowns.all()) {
    if (const Harm* outage = record->status.outage(); outage != nullptr && outage->facts.current)
      queue_.add(record->meta.name);
  }
  const std::scoped_lock lock(mutex_);
  // The last leader has judged the older ones. A workload that it found scaled to zero may want replicas
  // again.
  std::erase_if(outages_, [&](const auto& entry) {
    const auto record = cluster_.podTeardowns.get(entry.first);
    return clock().now() - entry.second.began > kLongestFailover && record && record->status.complete() &&
           record->status.outage() == nullptr;
  });
  for (const auto& [uid, outage] : outages_) queue_.add(uid);
}

void OutageReconciler::see(const kube::Change<Pod>& change) {
  const auto before = readyIn(change.before);
  const auto after = readyIn(change.after);
  if (before == after) return;
  const std::scoped_lock lock(mutex_);
  if (after && ++ready_[*after] == 1) endOutagesOf(*change.after);
  if (!before || --ready_[*before] > 0) return;
  ready_.erase(*before);
  // After a gap in the watch, the order of the changes is unknown.
  const bool stops = !change.after || change.after->meta.deleting() || !change.after->stopReason.empty();
  if (!stops || change.late) return;
  const BootTime now = clock().now();
  if (now - sweptAt_ > 1min) {
    sweptAt_ = now;
    std::erase_if(outages_, [&](const auto& entry) {
      return now > entry.second.ended.value_or(entry.second.began + kLongestOutage) + kRememberOutageFor &&
             !cluster_.pods.get(entry.second.pod->meta.key());
    });
  }
  outages_[change.before->meta.uid] = {change.before, now};
  queue_.add(change.before->meta.uid);
}

void OutageReconciler::endOutagesOf(const Pod& pod) {
  for (auto& [uid, outage] : outages_) {
    if (outage.ended || outage.pod->workload != pod.workload || outage.pod->meta.ns != pod.meta.ns) continue;
    outage.ended = clock().now();
    queue_.add(uid);
  }
}

std::optional<OutageReconciler::Followed> OutageReconciler::followed(const std::string& uid) const {
  const std::scoped_lock lock(mutex_);
  const auto found = outages_.find(uid);
  return found == outages_.end() ? std::nullopt : std::optional(found->second);
}

Result<bool> OutageReconciler::wantsReplicas(const Pod& pod) const {
  const kube::WorkloadKind& kind = *kube::workloadKindNamed(pod.workload->kind);
  const auto workload =
      client_.get(kube::Kind<Rollout>{kind.resource, kind.parseRollout}, pod.workload->name, pod.meta.ns);
  EBB_TRY(orGone(workload));
  // A workload that is newer than the pod has only taken the name of one that was deleted.
  if (!workload || workload->desired == 0 || workload->meta.deleting() ||
      workload->meta.createdAt > pod.meta.createdAt)
    return false;
  // A namespace loses its pods before its other objects.
  const auto ns = client_.get(kube::kNamespaces, pod.meta.ns);
  EBB_TRY(orGone(ns));
  return ns && !ns->meta.deleting();
}

Result<std::optional<OutageReconciler::Followed>> OutageReconciler::confirm(Followed outage, bool atOnce) {
  const Pod& pod = *outage.pod;
  const BootTime now = clock().now();
  const bool isDue = atOnce || now - outage.began >= nextUpdateAfter(outage.wantedAt - outage.began);
  if (outage.hasClients && (outage.ended || !isDue)) return std::optional(outage);
  Result<bool> wanted = wantsReplicas(pod);
  if (wanted && *wanted && !outage.hasClients) {
    const auto services = client_.list(kube::kServices, {.ns = pod.meta.ns});
    if (services) outage.hasClients = diagnosis::serviceForClientsOf(pod, *services) != nullptr;
    if (!services) wanted = services.error();
  }
  // A role that lacks these rights must not hold back the record.
  if (!wanted && !wanted.failedWith(Fault::Forbidden)) return wanted.error();
  if (!wanted) log::warn("cannot follow an outage: {}", wanted.error().message);
  const std::scoped_lock lock(mutex_);
  if (!outage.hasClients) {
    outages_.erase(pod.meta.uid);
    return std::optional<Followed>();
  }
  Followed& kept = outages_.try_emplace(pod.meta.uid, outage).first->second;
  kept.hasClients = outage.hasClients;
  kept.wantedAt = now;
  if (!wanted.value_or(false) && !kept.ended) kept.ended = outage.wantedAt;
  return std::optional(kept);
}

Result<Requeue> OutageReconciler::reconcile(const std::string& uid) {
  std::optional<Followed> outage = followed(uid);
  const bool wasFollowed = outage.has_value();
  const auto before = cluster_.podTeardowns.get(uid);
  if (outage) outage = EBB_TRY(confirm(*outage, before && cluster_.lacksOutage(*before)));
  const auto stored = cluster_.podTeardowns.get(uid);
  const Duration length = outage ? outage->ended.value_or(outage->wantedAt) - outage->began : 0s;
  if (stored && stored->status.complete() && cluster_.identities.accept(*stored)) {
    PodTeardown::Status status = stored->status;
    if (outage) {
      diagnosis::addOutage(*outage->pod, {length, outage->ended.has_value(), outage->hasClients == true},
                           status);
    } else {
      diagnosis::closeOutage(status);
    }
    if (json::encode(status.harms) != json::encode(stored->status.harms)) {
      EBB_TRY(write(*stored, status));
    } else if (wasFollowed && !outage) {
      // The record was held back, and only a new version makes the other reconcilers look at it again.
      EBB_TRY(
          orGone(client_.mergePatch({kube::kPodTeardowns.resource, uid},
                                    {{"metadata", {{"annotations", {{"ebbtrace.io/outage", "none"}}}}}})));
    }
  }
  if (!outage || outage->ended) return {};
  return Requeue{outage->began + nextUpdateAfter(length) - clock().now()};
}

// After a conflict the watch delivers the newer version, which queues the key again.
Result<> OutageReconciler::write(const PodTeardown& stored, const PodTeardown::Status& status) {
  Json patch{{"metadata", {{"resourceVersion", stored.meta.resourceVersion}}},
             {"status", {{"harms", json::encode(status.harms)}}}};
  if (status.traffic && !status.traffic->sleepSeconds) patch["status"]["traffic"]["sleepSeconds"] = nullptr;
  const auto written = client_.mergePatch({kube::kPodTeardowns.resource, stored.meta.name}, patch);
  return written.failedWith(Fault::Conflict) ? Result<>() : orGone(written);
}

}  // namespace ebb::controller
