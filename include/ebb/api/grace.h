// The API takes any 64-bit number of seconds as a grace period, and a Duration holds 292 years.
#pragma once

#include <algorithm>

#include "ebb/api/pod.h"

namespace ebb {

inline constexpr int64_t kMaxGraceSeconds = int64_t{1} << 32U;  // 136 years

inline void boundGracePeriods(Pod& pod) {
  const auto bound = [](int64_t& seconds) { seconds = std::clamp<int64_t>(seconds, 0, kMaxGraceSeconds); };
  bound(pod.graceSeconds);
  for (Container& container : pod.containers) bound(container.preStop.sleepSeconds);
  if (!pod.meta.deletionGraceSeconds) return;
  // The server's own sum may have wrapped. A request in the future reads as one that was just made.
  if (pod.meta.deleting() && *pod.meta.deletionGraceSeconds > kMaxGraceSeconds)
    pod.meta.deletionAt = WallTime(std::chrono::seconds(2 * kMaxGraceSeconds));
  bound(*pod.meta.deletionGraceSeconds);
}

}  // namespace ebb
