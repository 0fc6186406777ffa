// Declares the functions that find the cause of each time interval in a pod's teardown. The intervals may
// overlap, and TimeAttributor then decides which cause gets the time.
#pragma once

#include <functional>

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/kernel_causes.h"
#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Attribution {
  BootTime from;
  BootTime to;
  // This is empty if the time is explained but too short to report.
  std::optional<Cause> cause;
};

// Describes one inspection for a function that looks for a fault in it.
struct Sample {
  const Inspection& inspection;
  const Inspection* previous;  // null for the first inspection
  const Inspection* next;      // null for the last
  bool current;                // the teardown is open, and there is no later inspection
};

using Detector = std::function<std::optional<Cause>(const Sample&)>;

// Returns the intervals in which `detect` finds a fault. Each starts at the last inspection without the
// fault.
std::vector<Attribution> whileDetected(const StopMilestones& stop, const Detector& detect);

// Finds the causes in the containers' preStop hooks, stop signals and exits. Where the intervals of two
// containers overlap, the one that should get the time comes first.
std::vector<Attribution> containerCauses(const StopMilestones& stop, const Thresholds& thresholds);

// Explains the time from a container's stop signal until `to`.
std::optional<Cause> shutdownCause(const StopMilestones& stop, const ContainerMilestones& container,
                                   BootTime to);

// Returns the intervals in which the kubelet, the runtime or the pod's shim could not work.
std::vector<Attribution> daemonFaults(const StopMilestones& stop);

// Returns the intervals for which a restart or a blocked thread of the kubelet or the runtime may account.
std::vector<Attribution> daemonSuspicions(const StopMilestones& stop);

// Returns a fault or a restart of a daemon that overlaps [from, to].
std::optional<Cause> daemonFaultIn(const StopMilestones& stop, BootTime from, BootTime to);

// Returns the kernel cause that keeps a container from finishing its exit. If the container waits for its
// shim to reap a task, it returns the shim's fault instead.
std::optional<Cause> kernelCauseOrShim(const StopMilestones& stop, Inspections inspections,
                                       const std::string& container);

// Returns the intervals in which the kubelet was finishing the pod's start.
std::vector<Attribution> startupCauses(const PodMilestones& milestones, const Thresholds& thresholds);

// Returns what the evidence offers for an overdue phase, strongest evidence first. The intervals may extend
// beyond the phase.
std::vector<Attribution> platformCauses(const PodMilestones& milestones, const PhaseInterval& interval,
                                        const Thresholds& thresholds);

// Names the component that had to act in an overdue phase, if the agent has ruled out everything else.
std::optional<Cause> causeByElimination(const PodMilestones& milestones, const PhaseInterval& interval);

// Returns the time from the deletion of the pod's Node to the deletion of the pod, if the Node was first.
std::optional<Attribution> waitUnderDeletedNode(const PodMilestones& milestones);

// Returns the time for which containers kept running after the Pod object was removed, if they did.
std::optional<Attribution> forcedDeletion(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
