#include "controller/quota/admission_reconciler.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"
#include "controller/quota/model/admission.h"
#include "controller/quota/wait_reconciler.h"

namespace ebb::controller {
namespace {

using quota::PodPtr;

constexpr const char* kProbeAnnotation = "ebbtrace.io/quota-probe";

constexpr metrics::Metric kAdmissions{"ebb_quota_admissions_total", "Pods whose quota gate was removed."};
constexpr metrics::Metric kWaiting{"ebb_quota_waiting_pods", "Gated pods that have not been admitted."};
constexpr metrics::Metric kLingering{
    "ebb_quota_lingering_pods",
    "Force-deleted pods that still count, because their processes may be running."};

kube::Ref refTo(const Pod& pod) { return {kube::kPods.resource, pod.meta.name, pod.meta.ns}; }

Json conditionalPatchOf(const Pod& pod) {
  return {{"metadata", {{"uid", pod.meta.uid}, {"resourceVersion", pod.meta.resourceVersion}}}};
}

// The object has changed or was deleted, and its watch will report that soon.
bool isOutdated(const Result<json::Document>& write) {
  return write.failedWith(Fault::Conflict) || write.failedWith(Fault::NotFound);
}

}  // namespace

AdmissionReconciler::AdmissionReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache)
    : Reconciler("quota", cluster), cache_(std::move(cache)) {
  cache_->onChange(admit_);
  // This handler comes after the cache's own, so the cache has every change that came before a probe's
  // answer.
  cluster.pods.onChange([this](const kube::Change<Pod>& change) { notePod(change); });
}

void AdmissionReconciler::onStartedLeading() {
  syncs_.clear();
  ungating_.clear();
  const std::scoped_lock lock(probesMutex_);
  probes_.clear();
}

AdmissionReconciler::Plan AdmissionReconciler::planOf(quota::QuotaState& state) {
  Plan plan;
  for (const std::string& uid : state.claimed()) plan.admitted.push_back(state.find(uid)->pod);
  const quota::UsageTotals& totals = state.totals();
  const auto usages = totals.queues().empty() ? decltype(state.usages())() : state.usages();
  size_t waiting = 0;
  for (const auto& [name, queue] : totals.queues()) {
    waiting += queue.size();
    const quota::TreeNode& node = totals.tree().at(name);
    Batch batch{name, state.quota(node.key)};
    if (!quota::whyClosed(node).empty()) continue;
    if (batch.object) {
      std::ranges::copy_if(batch.object->claims, std::back_inserter(batch.owed),
                           [&](const std::string& uid) { return state.claimed().contains(uid); });
    }
    const size_t room = kBatch - std::min(batch.owed.size(), kBatch);
    for (const quota::Decision& decision : quota::decide(node.spec, usages.at(name), queue, room)) {
      if (decision.verdict == quota::Verdict::Fits) batch.fit.push_back(decision.pod);
    }
    if (!batch.fit.empty()) plan.batches.push_back(std::move(batch));
  }
  metrics::set(kWaiting, {}, static_cast<double>(waiting));
  metrics::set(kLingering, {}, static_cast<double>(state.lingering()));
  return plan;
}

Result<Requeue> AdmissionReconciler::admit() {
  if (!cache_->isActive()) {
    ungating_.clear();
    return {};
  }
  // This comes first, so that the plan includes every change that came before the probes' answers.
  collectProbes();
  Plan plan;
  cache_->with([&](quota::QuotaState& state) {
    plan = planOf(state);
    const auto& nodes = state.totals().tree().nodes();
    std::erase_if(syncs_, [&](const auto& sync) { return !nodes.contains(sync.first); });
  });
  Result<Requeue> outcome;
  for (const Batch& batch : plan.batches) {
    const Result<> admitted = admit(batch, plan.admitted);
    if (admitted) continue;
    reportRefusal(*batch.fit.front(), admitted.error());
    outcome = admitted.error().within(batch.name);
  }
  decltype(ungating_) ungating;
  for (const PodPtr& pod : plan.admitted) {
    if (!isUngating(*pod)) queue_.add(pod->meta.uid);
    ungating[pod->meta.uid] = pod;
  }
  ungating_ = std::move(ungating);
  return outcome;
}

Result<> AdmissionReconciler::admit(const Batch& batch, std::vector<PodPtr>& admitted) {
  const bool decided = std::ranges::all_of(batch.fit, [&](const PodPtr& pod) { return isUngating(*pod); });
  if (batch.name == quota::kDefaultQuota && !decided && !EBB_TRY(belongToDefault(batch.fit))) return {};
  if (batch.object) return claim(batch);
  admitted.insert(admitted.end(), batch.fit.begin(), batch.fit.end());
  return {};
}

// The watch may not have delivered a quota that was applied together with its pods, so this asks the server.
Result<bool> AdmissionReconciler::belongToDefault(const std::vector<PodPtr>& pods) const {
  const quota::Tree tree(kube::shared(EBB_TRY(client_.list(quota::kElasticQuotas, {.metadataOnly = true}))));
  const std::string& key = tree.at(quota::kDefaultQuota).key;
  return (key.empty() || cache_->quotas.get(key)) && std::ranges::all_of(pods, [&](const PodPtr& pod) {
           return tree.quotaOf(quota::Origin::of(*pod)).name == quota::kDefaultQuota;
         });
}

Result<> AdmissionReconciler::claim(const Batch& batch) {
  const quota::ElasticQuota& object = *batch.object;
  Sync& sync = syncs_[batch.name];
  if (sync.spentVersion == object.meta.resourceVersion) return {};
  if (sync.quotaUid != object.meta.uid || sync.claims != object.claims) return probe(batch);
  std::vector<std::string> claims = batch.owed;
  for (const PodPtr& pod : batch.fit) claims.push_back(pod->meta.uid);
  const auto written = client_.mergePatch(quota::refTo(object), quota::claimsPatch(object, claims));
  if (!written && !isOutdated(written)) return written.error();
  sync.spentVersion = object.meta.resourceVersion;
  if (written) sync.claims = std::move(claims);
  return {};
}

Result<> AdmissionReconciler::probe(const Batch& batch) {
  const PodPtr& pod = batch.fit.front();
  {
    const std::scoped_lock lock(probesMutex_);
    const Probe probe{pod, batch.name, {batch.object->meta.uid, batch.object->claims}};
    if (!probes_.try_emplace(pod->meta.uid, probe).second) return {};
  }
  Json patch = conditionalPatchOf(*pod);
  // Writing the version guarantees a change, whatever value an earlier probe left.
  patch["metadata"]["annotations"][kProbeAnnotation] = pod->meta.resourceVersion;
  const auto written = client_.mergePatch(refTo(*pod), patch);
  if (written) return {};
  const std::scoped_lock lock(probesMutex_);
  probes_.erase(pod->meta.uid);
  return isOutdated(written) ? Result<>() : written.error();
}

// RBAC or an admission policy can keep a pod that fits at the gate for good.
void AdmissionReconciler::reportRefusal(const Pod& pod, const Error& error) const {
  if (error.fault != Fault::Forbidden && error.fault != Fault::Invalid) return;
  const std::string detail =
      fmt::format("It fits, but the API server refuses a write of ebb-controller: {}.", error.message);
  if (const Result<> published = publishWait(client_, pod, "", {"Refused", detail}); !published)
    log::debug("quota: pod {} gets no Event: {}", pod.meta.key(), published.error().message);
}

// The probe was a conditional write, so any later version of the pod includes it.
void AdmissionReconciler::notePod(const kube::Change<Pod>& change) {
  const std::scoped_lock lock(probesMutex_);
  const auto found = probes_.find(change.latest().meta.uid);
  if (found == probes_.end() || found->second.answered) return;
  if (change.after && change.after->meta.resourceVersion == found->second.pod->meta.resourceVersion) return;
  if (change.late) {
    // A relist reports its changes in no order, so it proves nothing. The pod is probed again.
    probes_.erase(found);
  } else {
    found->second.answered = true;
  }
  admit_(0s);
}

void AdmissionReconciler::collectProbes() {
  const std::scoped_lock lock(probesMutex_);
  for (const auto& [uid, probe] : probes_) {
    if (probe.answered) syncs_[probe.quota] = probe.proves;
  }
  std::erase_if(probes_, [](const auto& entry) { return entry.second.answered; });
}

bool AdmissionReconciler::isUngating(const Pod& pod) const {
  const PodPtr known = valueOf(ungating_, pod.meta.uid);
  return known && known->meta.resourceVersion == pod.meta.resourceVersion;
}

// Removes the gate from an admitted pod.
Result<Requeue> AdmissionReconciler::reconcile(const std::string& uid) {
  const PodPtr pod = valueOf(ungating_, uid);
  if (!pod || !cache_->isActive()) return {};
  Json patch = conditionalPatchOf(*pod);
  Json& gates = patch["spec"]["schedulingGates"] = Json::array();
  for (const std::string& gate : pod->gates) {
    if (gate != quota::kGate) gates.push_back({{"name", gate}});
  }
  const auto written = client_.mergePatch(refTo(*pod), patch);
  if (isOutdated(written)) return {};
  if (!written) {
    reportRefusal(*pod, written.error());
    return written.error().within(pod->meta.key());
  }
  metrics::count(kAdmissions);
  log::debug("quota: admitted pod {}", pod->meta.key());
  return {};
}

}  // namespace ebb::controller
