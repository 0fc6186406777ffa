// When a pod that is on its way out stops counting.
#pragma once

#include "ebb/api/records.h"

namespace ebb::quota {

EBB_NAMED_ENUM(Release, Gone, Grace, Immediate, Exited)

// As --quota-release spells them.
std::string spelling(Release release);
std::optional<Release> releaseSpelt(std::string_view word);

// By then an agent has either written what it knows of a pod, or is absent.
inline constexpr Duration kRecordPatience = kAgentAbsentAfter;

// Whether the API has written the pod off without its kubelet's word that it stopped: by a forced
// delete, or by the pod collector, which also calls it Failed.
bool isAbandoned(const Pod& pod, bool removed);

// Whether the record alone shows that a pod whose object has gone may still run.
bool outlivesItsObject(const PodTeardown& record);

struct ReleaseFacts {
  bool removed = false;
  Duration abandonedFor{};
  const PodTeardown* record = nullptr;  // of the pod's UID
  Duration agentPresentFor{};
  WallTime now;
};

// How long the pod counts if nothing else happens: zero if it does not, and the maximum if no timer ends it.
Duration countsFor(Release release, const Pod& pod, const ReleaseFacts& facts);

}  // namespace ebb::quota
