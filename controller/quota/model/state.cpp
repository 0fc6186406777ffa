#include "controller/quota/model/state.h"

#include <algorithm>

namespace ebb::quota {
namespace {

// Most updates change only a running pod's status, and cannot affect a decision.
bool costsTheSame(const Pod& a, const Pod& b) {
  return !isGated(a) && a.requests == b.requests && a.meta.labels == b.meta.labels;
}

}  // namespace

void QuotaState::setPod(const PodPtr& pod, bool removed) {
  Entry& entry = entries_[pod->meta.uid];
  if (entry.pod) {
    if (!costsTheSame(*entry.pod, *pod)) ++revision_;
    uncount(entry);
  }
  entry.pod = pod;
  entry.removed = removed;
  count(entry);
}

void QuotaState::setRecord(const RecordPtr& record, bool removed) {
  const std::string& uid = record->spec.pod.uid;
  if (release_ != Release::Exited || !record->isNamedAfterItsPod()) return;
  if (removed) {
    records_.erase(uid);
  } else {
    records_[uid] = record;
  }
  if (!removed && !entries_.contains(uid) && outlivesItsObject(*record)) {
    setPod(std::make_shared<const Pod>(record->spec.toPod()), /*removed=*/true);
  } else {
    recount(uid);
  }
}

void QuotaState::setQuota(const QuotaPtr& quota, bool removed) {
  const std::string key = quota->meta.key();
  const QuotaPtr before = this->quota(key);
  treeIsStale_ |= removed || !before || before->meta.uid != quota->meta.uid || before->spec != quota->spec ||
                  before->claimsAreNewer != quota->claimsAreNewer;
  ++revision_;
  if (removed) {
    quotas_.erase(key);
  } else {
    quotas_[key] = quota;
    claims_.insert(quota->claims.begin(), quota->claims.end());
  }
  if (before) {
    for (const std::string& uid : before->claims) claims_.erase(claims_.find(uid));
    for (const std::string& uid : before->claims) recount(uid);
  }
  for (const std::string& uid : quota->claims) recount(uid);
}

void QuotaState::changeAllocatable(const Resources& before, const Resources& after) {
  if (before == after) return;
  allocatable_.add(before, -1);
  allocatable_.add(after);
  ++revision_;
}

void QuotaState::agentChanged(const std::string& node) {
  std::vector<std::string> uids;
  for (auto at = abandoned_.lower_bound({node, ""}); at != abandoned_.end() && at->first == node; ++at)
    uids.push_back(at->second);
  for (const std::string& uid : uids) recount(uid);
}

std::optional<Duration> QuotaState::review() {
  const BootTime now = clock_.now();
  while (!reviews_.empty() && reviews_.begin()->first <= now) recount(std::string(reviews_.begin()->second));
  return reviews_.empty() ? std::nullopt : std::optional(reviews_.begin()->first - now);
}

const UsageTotals& QuotaState::totals() {
  if (std::exchange(treeIsStale_, false)) {
    std::vector<QuotaPtr> quotas;
    quotas.reserve(quotas_.size());
    for (const auto& [key, quota] : quotas_) quotas.push_back(quota);
    totals_.setTree(Tree(std::move(quotas)));
  }
  return totals_;
}

std::map<std::string, QuotaUsage> QuotaState::usages() {
  auto usages = usageByQuota(totals(), allocatable_);
  for (auto& [name, usage] : usages) usage.report.release = spelling(release_);
  return usages;
}

const QuotaState::Entry* QuotaState::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

size_t QuotaState::lingering() const {
  return static_cast<size_t>(std::ranges::count_if(abandoned_, [&](const auto& pod) {
    return entries_.at(pod.second).podState != PodQuotaState::Released;
  }));
}

void QuotaState::recount(const std::string& uid) {
  const auto found = entries_.find(uid);
  if (found == entries_.end()) return;
  uncount(found->second);
  count(found->second);
}

void QuotaState::uncount(const Entry& entry) {
  const std::string& uid = entry.pod->meta.uid;
  totals_.remove(entry.pod, entry.podState);
  claimed_.erase(uid);
  if (entry.abandonedAt) abandoned_.erase({entry.pod->nodeName, uid});
  if (entry.reviewAt) reviews_.erase({*entry.reviewAt, uid});
}

void QuotaState::count(Entry& entry) {
  const PodPtr pod = entry.pod;
  const std::string& uid = pod->meta.uid;
  const BootTime now = clock_.now();
  const RecordPtr record = valueOf(records_, uid);
  ReleaseFacts facts{.removed = entry.removed, .record = record.get(), .now = clock_.wall()};
  if (isAbandoned(*pod, entry.removed)) {
    entry.abandonedAt = entry.abandonedAt.value_or(now);
    facts.abandonedFor = now - *entry.abandonedAt;
    facts.agentPresentFor = presence_(pod->nodeName);
  }
  const Duration lasts = countsFor(release_, *pod, facts);
  const bool counts = lasts > Duration::zero();
  const PodQuotaState podState = counts ? podStateOf(*pod) : PodQuotaState::Released;
  if (std::exchange(entry.podState, podState) != podState) ++revision_;
  // Keep a pod that was released because its agent is absent. It counts again if the agent returns.
  if (entry.removed && !counts && !(record && outlivesItsObject(*record))) {
    entries_.erase(uid);
    return;
  }
  totals_.add(pod, podState);
  if (podState == PodQuotaState::Claimed) claimed_.insert(uid);
  if (entry.abandonedAt) abandoned_.emplace(pod->nodeName, uid);
  entry.reviewAt = counts && lasts != Duration::max() ? std::optional(now + lasts) : std::nullopt;
  if (entry.reviewAt) reviews_.emplace(*entry.reviewAt, uid);
}

PodQuotaState QuotaState::podStateOf(const Pod& pod) const {
  if (!isGated(pod)) return pod.nodeName.empty() ? PodQuotaState::Admitted : PodQuotaState::Bound;
  // A gated pod that is being deleted exists only because of a finalizer, and will never be scheduled.
  if (pod.meta.deleting()) return PodQuotaState::Released;
  return claims_.contains(pod.meta.uid) ? PodQuotaState::Claimed : PodQuotaState::Waiting;
}

}  // namespace ebb::quota
