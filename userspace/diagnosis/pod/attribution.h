// Who is to blame for which stretch of time. Claims may overlap; billing settles that.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Attribution {
  BootTime from;
  BootTime to;
  // None for time that is accounted for and too short to mention.
  std::optional<Cause> cause;
};

// Hooks, signals and kills.
std::vector<Attribution> containerCauses(const PodMilestones& milestones,
                                         const ContainerMilestones& container, const Thresholds& thresholds);

// The kubelet, the runtime, the network, volumes and the API, for an overdue stretch.
std::optional<Cause> platformCause(const PodMilestones& milestones, const PhaseInterval& interval);

// What held an overdue Runtime stretch in the kernel for a while, and had let go by its end. Older kernels
// call a cgroup empty as soon as its init begins to exit, so there a held PID namespace falls into that
// phase.
std::optional<Attribution> pastKernelHold(const PodMilestones& milestones, const PhaseInterval& interval);

// The wait of a pod under a deleted Node for somebody to remove it.
std::optional<Attribution> waitUnderDeletedNode(const PodMilestones& milestones);

// An object that was removed under running containers.
std::optional<Attribution> forcedDeletion(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
