// Decides which time of a pod's teardown needs a cause, and asks the detectors for one.
#pragma once

#include "diagnosis/pod/phase_intervals.h"
#include "diagnosis/time_attribution.h"

namespace ebb::diagnosis {

// Returns the milliseconds since the start. It rounds points in time and never durations, so that the phases
// add up.
int64_t offsetOf(const PodMilestones& milestones, BootTime moment);

std::vector<Cause> causesOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                            const Thresholds& thresholds, TimeAttributor attributor);

// Returns when the last of `intervals` becomes overdue, by itself or together with the earlier ones.
BootTime overdueTimeOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                       const Thresholds& thresholds);

}  // namespace ebb::diagnosis
