// Carries the count of a container's restarts from one version of its record to the next.
#pragma once

#include "ebb/api/restart.h"

namespace ebb::diagnosis {

// `starts` has a time for each version of the record since `earlier`, the oldest first. Returns false if
// `earlier` says more, as when a new agent finds a recorded restart in the BPF map.
inline bool countRestarts(Restart::Status& latest, const Restart::Status& earlier,
                          const std::vector<WallTime>& starts) {
  // Two versions of one restart convert the boot clock at different times.
  constexpr Duration kSameRestart = 1s;
  latest.firstAt = earlier.firstAt;
  latest.count = std::clamp<int64_t>(earlier.count, 0, INT32_MAX);
  WallTime counted = earlier.startedAt;
  for (const WallTime start : starts) {
    if (start <= after(counted, kSameRestart)) continue;
    ++latest.count;
    counted = start;
  }
  return counted > earlier.startedAt ||
         (!earlier.complete() && latest.startedAt >= after(earlier.startedAt, -kSameRestart));
}

}  // namespace ebb::diagnosis
