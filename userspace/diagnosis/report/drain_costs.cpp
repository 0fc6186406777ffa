#include "diagnosis/report/drain_costs.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// A pod that a budget held was waiting, and not slow, so only the hold counts for that cause.
int64_t weightOf(const DrainedPod& pod, const Cause& cause, int64_t nowMs) {
  const int64_t evicted = pod.startMs.value_or(nowMs);
  const int64_t length =
      pod.heldBy == cause.code ? evicted - pod.heldMs.value_or(0) : pod.endMs.value_or(nowMs) - evicted;
  return pod.critical ? std::clamp<int64_t>(length, 1, INT32_MAX) : 0;
}

}  // namespace

std::vector<CauseShare> sharesOf(const NodeTeardown::Status& status) {
  std::map<std::string, const DrainedPod*> pods;
  for (const DrainedPod& pod : status.pods) pods[pod.pod.key()] = &pod;
  std::vector<CauseShare> shares;
  for (const Cause& cause : status.causes) {
    if (!cause.warns()) continue;
    const size_t first = shares.size();
    int64_t weights = 0;
    for (const std::string& key : cause.pods.value_or(std::vector<std::string>())) {
      if (!pods.contains(key)) continue;
      weights += shares
                     .emplace_back(
                         CauseShare{&cause, pods.at(key), weightOf(*pods.at(key), cause, status.durationMs)})
                     .criticalMs;
    }
    int64_t left = std::clamp<int64_t>(cause.costMs, 0, INT32_MAX);
    for (CauseShare& share : std::span(shares).subspan(first)) {
      const int64_t weight =
          std::exchange(share.criticalMs, weights == 0 ? 0 : left * share.criticalMs / weights);
      left -= share.criticalMs;
      weights -= weight;
    }
    if (left > 0) shares.push_back({&cause, nullptr, left});
  }
  return shares;
}

int64_t timeSavedWithout(std::span<const CauseShare> fixed, const NodeTeardown::Status& status) {
  const auto endOf = [&](const DrainedPod& pod) { return pod.endMs.value_or(status.durationMs); };
  int64_t ofNode = 0;
  int64_t ofPods = 0;
  for (const CauseShare& share : fixed) (share.pod == nullptr ? ofNode : ofPods) += share.criticalMs;
  if (ofPods == 0) return ofNode;
  int64_t end = 0;
  int64_t endOfOthers = 0;
  for (const DrainedPod& pod : status.pods) {
    end = std::max(end, endOf(pod));
    if (pod.critical || std::ranges::count(fixed, &pod, &CauseShare::pod) > 0) continue;
    // A pod that was evicted after a slow one would have been evicted sooner too.
    int64_t sooner = 0;
    for (const CauseShare& share : fixed)
      sooner += share.pod != nullptr && endOf(*share.pod) <= pod.startMs.value_or(0) ? share.criticalMs : 0;
    endOfOthers = std::max(endOfOthers, endOf(pod) - sooner);
  }
  return ofNode + std::clamp<int64_t>(end - endOfOthers, 0, ofPods);
}

}  // namespace ebb::diagnosis
