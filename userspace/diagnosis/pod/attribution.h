// Declares the functions that find the cause of each time interval in a pod's teardown. The intervals may
// overlap, and TimeAttributor then decides which cause gets the time.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Attribution {
  BootTime from;
  BootTime to;
  // This is empty if the time is explained but too short to report.
  std::optional<Cause> cause;
};

// Finds the causes in a container's preStop hook, stop signal and exit.
std::vector<Attribution> containerCauses(const PodMilestones& milestones,
                                         const ContainerMilestones& container, const Thresholds& thresholds);

// Finds the cause of an overdue phase in the kubelet, the runtime, the network, volumes or the API.
std::optional<Cause> platformCause(const PodMilestones& milestones, const PhaseInterval& interval);

// Finds a kernel cause that delayed an overdue Runtime phase but ended before the phase did. Older kernels
// report a cgroup as empty as soon as its init begins to exit, so there PidNamespaceHeld falls into this
// phase.
std::optional<Attribution> pastKernelHold(const PodMilestones& milestones, const PhaseInterval& interval);

// Returns the time from the deletion of the pod's Node to the deletion of the pod, if the Node was first.
std::optional<Attribution> waitUnderDeletedNode(const PodMilestones& milestones);

// Returns the time for which containers kept running after the Pod object was removed, if they did.
std::optional<Attribution> forcedDeletion(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
