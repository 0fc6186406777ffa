// Decides when a terminating pod stops counting against its quota.
#pragma once

#include "ebb/api/records.h"

namespace ebb::quota {

EBB_NAMED_ENUM(Release, Gone, Grace, Immediate, Exited)

// These convert to and from the values of --quota-release.
std::string spelling(Release release);
std::optional<Release> releaseSpelt(std::string_view word);

// After this time, an agent has either written its record of a pod or counts as absent.
inline constexpr Duration kRecordPatience = kAgentAbsentAfter;

// Returns true if the API treats the pod as ended although its kubelet did not confirm that it stopped. A
// forced delete causes this, and so does the pod garbage collector, which also marks the pod Failed.
bool isAbandoned(const Pod& pod, bool removed);

// Returns whether the record alone shows that a pod may still run after its Pod object was removed.
bool outlivesItsObject(const PodTeardown& record);

struct ReleaseFacts {
  bool removed = false;
  Duration abandonedFor{};
  const PodTeardown* record = nullptr;  // the record with the pod's UID
  Duration agentPresentFor{};
  WallTime now;
};

// Returns how much longer the pod counts if nothing else happens. The result is zero if it no longer counts,
// and Duration::max() if there is no time limit.
Duration countsFor(Release release, const Pod& pod, const ReleaseFacts& facts);

}  // namespace ebb::quota
