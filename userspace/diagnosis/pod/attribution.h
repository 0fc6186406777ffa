// Who is to blame for which stretch of time. Claims may overlap; billing settles that.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::teardown {

struct Claim {
  BootTime from;
  BootTime to;
  // None for time that is accounted for and too short to mention.
  std::optional<Cause> cause;
};

// Hooks, signals and kills.
std::vector<Claim> containerClaims(const Story& story, const ContainerStory& container,
                                   const Thresholds& thresholds);

// The kubelet, the runtime, the network, volumes and the API, for an overdue stretch.
std::optional<Cause> platformCause(const Story& story, const Stretch& stretch);

// What held an overdue Runtime stretch in the kernel for a while, and had let go by its end. Older kernels
// call a cgroup empty as soon as its init begins to exit, so there a held PID namespace falls into that
// phase.
std::optional<Claim> pastHoldClaim(const Story& story, const Stretch& stretch);

// The wait of a pod under a deleted Node for somebody to remove it.
std::optional<Claim> orphanClaim(const Story& story);

// An object that was removed under running containers.
std::optional<Claim> forceClaim(const Story& story);

}  // namespace ebb::teardown
