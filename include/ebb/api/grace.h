// Limits a pod's grace periods. The API accepts any 64-bit number of seconds, but a Duration holds only 292
// years.
#pragma once

#include <algorithm>

#include "ebb/api/pod.h"

namespace ebb {

inline constexpr int64_t kMaxGraceSeconds = int64_t{1} << 32U;  // 136 years

inline void boundGracePeriods(Pod& pod) {
  const auto bound = [](int64_t& seconds) { seconds = std::clamp<int64_t>(seconds, 0, kMaxGraceSeconds); };
  bound(pod.graceSeconds);
  for (Container& container : pod.containers) bound(container.preStop.sleepSeconds);
  for (Probe& probe : pod.probes) {
    bound(probe.periodSeconds);
    if (probe.graceSeconds) bound(*probe.graceSeconds);
  }
  if (!pod.meta.deletionGraceSeconds) return;
  // The API server's deletionTimestamp may have overflowed. Use a time in the far future, because a request
  // in the future is treated as one that was just made.
  if (pod.meta.deleting() && *pod.meta.deletionGraceSeconds > kMaxGraceSeconds)
    pod.meta.deletionAt = WallTime(std::chrono::seconds(2 * kMaxGraceSeconds));
  bound(*pod.meta.deletionGraceSeconds);
}

}  // namespace ebb
