#include "controller/quota/model/state.h"

#include <algorithm>

namespace ebb::quota {
namespace {

PodPtr podOf(const PodTeardown::Spec& spec) {
  return std::make_shared<const Pod>(Pod{.meta = {.ns = spec.pod.ns,
                                                  .name = spec.pod.name,
                                                  .uid = spec.pod.uid,
                                                  .labels = Labels(spec.quotaLabels)},
                                         .nodeName = spec.node.name,
                                         .requests = spec.requests});
}

// Most updates are of a running pod's status.
bool costsTheSame(const Pod& a, const Pod& b) {
  return !isGated(a) && a.requests == b.requests && a.meta.labels == b.meta.labels;
}

}  // namespace

void Books::setPod(const PodPtr& pod, bool removed) {
  Entry& entry = entries_[pod->meta.uid];
  if (entry.pod) {
    if (!costsTheSame(*entry.pod, *pod)) ++revision_;
    withdraw(entry);
  }
  entry.pod = pod;
  entry.removed = removed;
  post(entry);
}

void Books::setRecord(const RecordPtr& record, bool removed) {
  const std::string& uid = record->spec.pod.uid;
  if (release_ != Release::Exited || record->meta.name != uid) return;
  if (removed) {
    records_.erase(uid);
  } else {
    records_[uid] = record;
  }
  if (!removed && !entries_.contains(uid) && outlivesItsObject(*record)) {
    setPod(podOf(record->spec), /*removed=*/true);
  } else {
    settle(uid);
  }
}

void Books::setQuota(const QuotaPtr& quota, bool removed) {
  const std::string key = quota->meta.key();
  const QuotaPtr before = this->quota(key);
  treeIsStale_ |= removed || !before || before->meta.uid != quota->meta.uid || before->terms != quota->terms;
  ++revision_;
  if (removed) {
    quotas_.erase(key);
  } else {
    quotas_[key] = quota;
    claims_.insert(quota->claims.begin(), quota->claims.end());
  }
  if (before) {
    for (const std::string& uid : before->claims) claims_.erase(claims_.find(uid));
    for (const std::string& uid : before->claims) settle(uid);
  }
  for (const std::string& uid : quota->claims) settle(uid);
}

void Books::changeAllocatable(const Resources& before, const Resources& after) {
  if (before == after) return;
  allocatable_.add(before, -1);
  allocatable_.add(after);
  ++revision_;
}

void Books::agentChanged(const std::string& node) {
  std::vector<std::string> uids;
  for (auto at = abandoned_.lower_bound({node, ""}); at != abandoned_.end() && at->first == node; ++at)
    uids.push_back(at->second);
  for (const std::string& uid : uids) settle(uid);
}

std::optional<Duration> Books::review() {
  const BootTime now = clock_.now();
  while (!reviews_.empty() && reviews_.begin()->first <= now) settle(std::string(reviews_.begin()->second));
  return reviews_.empty() ? std::nullopt : std::optional(reviews_.begin()->first - now);
}

const Ledger& Books::ledger() {
  if (std::exchange(treeIsStale_, false)) {
    std::vector<QuotaPtr> quotas;
    quotas.reserve(quotas_.size());
    for (const auto& [key, quota] : quotas_) quotas.push_back(quota);
    ledger_.replant(Tree(std::move(quotas)));
  }
  return ledger_;
}

std::map<std::string, Balance> Books::balances() {
  auto balances = balancesOf(ledger(), allocatable_);
  for (auto& [name, balance] : balances) balance.report.release = spelling(release_);
  return balances;
}

const Books::Entry* Books::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

size_t Books::lingering() const {
  return static_cast<size_t>(std::ranges::count_if(
      abandoned_, [&](const auto& pod) { return entries_.at(pod.second).standing != Standing::Released; }));
}

void Books::settle(const std::string& uid) {
  const auto found = entries_.find(uid);
  if (found == entries_.end()) return;
  withdraw(found->second);
  post(found->second);
}

void Books::withdraw(const Entry& entry) {
  const std::string& uid = entry.pod->meta.uid;
  ledger_.strike(entry.pod, entry.standing);
  claimed_.erase(uid);
  if (entry.abandonedAt) abandoned_.erase({entry.pod->nodeName, uid});
  if (entry.reviewAt) reviews_.erase({*entry.reviewAt, uid});
}

void Books::post(Entry& entry) {
  const PodPtr pod = entry.pod;
  const std::string& uid = pod->meta.uid;
  const BootTime now = clock_.now();
  const RecordPtr record = valueOf(records_, uid);
  Circumstances circumstances{.removed = entry.removed, .record = record.get(), .now = clock_.wall()};
  if (isAbandoned(*pod, entry.removed)) {
    entry.abandonedAt = entry.abandonedAt.value_or(now);
    circumstances.abandonedFor = now - *entry.abandonedAt;
    circumstances.agentPresentFor = presence_(pod->nodeName);
  }
  const Duration lasts = countsFor(release_, *pod, circumstances);
  const bool counts = lasts > Duration::zero();
  const Standing standing = counts ? standingOf(*pod) : Standing::Released;
  if (std::exchange(entry.standing, standing) != standing) ++revision_;
  // One released for want of an agent counts again if the agent returns.
  if (entry.removed && !counts && !(record && outlivesItsObject(*record))) {
    entries_.erase(uid);
    return;
  }
  ledger_.enter(pod, standing);
  if (standing == Standing::Claimed) claimed_.insert(uid);
  if (entry.abandonedAt) abandoned_.emplace(pod->nodeName, uid);
  entry.reviewAt = counts && lasts != Duration::max() ? std::optional(now + lasts) : std::nullopt;
  if (entry.reviewAt) reviews_.emplace(*entry.reviewAt, uid);
}

Standing Books::standingOf(const Pod& pod) const {
  if (!isGated(pod)) return pod.nodeName.empty() ? Standing::Admitted : Standing::Bound;
  // Only a finalizer keeps it, and the scheduler would not take it.
  if (pod.meta.deleting()) return Standing::Released;
  return claims_.contains(pod.meta.uid) ? Standing::Claimed : Standing::Waiting;
}

}  // namespace ebb::quota
