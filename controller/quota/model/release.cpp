#include "controller/quota/model/release.h"

#include <algorithm>

namespace ebb::quota {
namespace {

constexpr Duration kNoLonger = Duration::zero();
constexpr Duration kIndefinitely = Duration::max();

bool saysExited(const PodTeardown& record) {
  return record.status.complete() || record.status.stoppedForGood();
}

Duration untilExit(const Pod& pod, const ReleaseFacts& facts) {
  const PodTeardown* record = facts.record;
  const bool recorded = record != nullptr && record->describes(pod);
  if (isAbandoned(pod, facts.removed)) {
    if (recorded) return saysExited(*record) ? kNoLonger : facts.agentPresentFor;
    // Wait for the record, but only for a limited time. It may arrive a moment later. It never arrives if the
    // pod ran nothing and the agent does not record healthy teardowns.
    return std::clamp(kRecordPatience - facts.abandonedFor, kNoLonger, facts.agentPresentFor);
  }
  const bool exited = recorded && pod.meta.deleting() && record->status.stoppedForGood();
  return exited || facts.removed || pod.finished() ? kNoLonger : kIndefinitely;
}

}  // namespace

std::string spelling(Release release) { return lowercase(nameOf(release)); }

std::optional<Release> releaseSpelt(std::string_view word) {
  for (const std::string_view name : namesOf<Release>()) {
    if (lowercase(name) == lowercase(word)) return enumNamed<Release>(name);
  }
  return std::nullopt;
}

bool isAbandoned(const Pod& pod, bool removed) {
  if (pod.nodeName.empty() || pod.isStatic()) return false;
  if (!pod.finished()) return removed;
  // On an out-of-service node, the pod garbage collector sets no reason, but the containers still show as
  // running.
  return pod.disruption == "DeletionByPodGC" || ((removed || pod.meta.deleting()) && pod.containersRun());
}

bool outlivesItsObject(const PodTeardown& record) {
  return (record.status.forced || record.status.mayStart == true) && !saysExited(record);
}

Duration countsFor(Release release, const Pod& pod, const ReleaseFacts& facts) {
  if (release == Release::Exited) return untilExit(pod, facts);
  if (facts.removed || pod.finished()) return kNoLonger;
  if (!pod.meta.deletionAt || release == Release::Gone) return kIndefinitely;
  if (release == Release::Immediate) return kNoLonger;
  // A grace period can be centuries, which would overflow in nanoseconds. The caller asks again after a day.
  return std::clamp<WallTime::duration>(*pod.meta.deletionAt - facts.now, 0s, 24h);
}

}  // namespace ebb::quota
