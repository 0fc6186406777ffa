#include "controller/quota/model/usage.h"

#include <algorithm>
#include <limits>

namespace ebb::quota {
namespace {

void addPod(Usage& usage, const Pod& pod, PodQuotaState podState, int sign) {
  usage.request.add(pod.requests, sign);
  if (podState != PodQuotaState::Waiting) usage.admitted.add(pod.requests, sign);
  if (podState == PodQuotaState::Bound) usage.used.add(pod.requests, sign);
}

void addUsage(Usage& usage, const Usage& more) {
  usage.request.add(more.request);
  usage.admitted.add(more.admitted);
  usage.used.add(more.used);
}

}  // namespace

void Sum::add(const Resources& amounts, int sign) {
  for (const auto& [name, amount] : amounts) {
    const auto entry = amounts_.try_emplace(name).first;
    // A record is not validated as a Pod is, so ignore a negative request, which would free quota.
    entry->second += static_cast<__int128>(std::max<int64_t>(amount, 0)) * sign;
    if (entry->second == 0) amounts_.erase(entry);
  }
}

void Sum::add(const Sum& other) {
  for (const auto& [name, amount] : other.amounts_) amounts_[name] += amount;
}

Resources Sum::of(const Resources& names) const {
  Resources found;
  for (const auto& [name, amount] : amounts_) {
    if (names.contains(name))
      found[name] = static_cast<int64_t>(std::min<__int128>(amount, std::numeric_limits<int64_t>::max()));
  }
  return found;
}

bool AdmissionOrder::operator()(const PodPtr& a, const PodPtr& b) const {
  if (a->priority.value_or(0) != b->priority.value_or(0))
    return a->priority.value_or(0) > b->priority.value_or(0);
  return std::tie(a->meta.createdAt, a->meta.ns, a->meta.name, a->meta.uid) <
         std::tie(b->meta.createdAt, b->meta.ns, b->meta.name, b->meta.uid);
}

void UsageTotals::update(const PodPtr& pod, PodQuotaState podState, int sign) {
  if (podState == PodQuotaState::Released) return;
  const Origin origin = Origin::of(*pod);
  const std::string& quota = tree_.quotaOf(origin).name;
  for (Totals* totals : {&byOrigin_[origin], &byQuota_[quota]}) {
    addPod(totals->all, *pod, podState, sign);
    if (!isPreemptible(*pod)) addPod(totals->nonPreemptible, *pod, podState, sign);
  }
  if (byOrigin_[origin].all.request.empty()) byOrigin_.erase(origin);
  if (podState != PodQuotaState::Waiting) return;
  Queue& queue = queues_[quota];
  if (sign > 0) {
    queue.insert(pod);
  } else {
    queue.erase(pod);
  }
  if (queue.empty()) queues_.erase(quota);
}

void UsageTotals::setTree(Tree tree) {
  tree_ = std::move(tree);
  byQuota_.clear();
  for (const auto& [origin, more] : byOrigin_) {
    Totals& totals = byQuota_[tree_.quotaOf(origin).name];
    addUsage(totals.all, more.all);
    addUsage(totals.nonPreemptible, more.nonPreemptible);
  }
  for (const auto& [quota, queue] : std::exchange(queues_, {})) {
    for (const PodPtr& pod : queue) queues_[tree_.quotaOf(Origin::of(*pod)).name].insert(pod);
  }
}

const Totals& UsageTotals::of(const std::string& quota) const {
  static const Totals kNothing;
  const auto found = byQuota_.find(quota);
  return found == byQuota_.end() ? kNothing : found->second;
}

const Queue& UsageTotals::queueOf(const std::string& quota) const {
  static const Queue kEmpty;
  const auto found = queues_.find(quota);
  return found == queues_.end() ? kEmpty : found->second;
}

}  // namespace ebb::quota
