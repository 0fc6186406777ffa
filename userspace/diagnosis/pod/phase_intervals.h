// Divides a pod's teardown into contiguous phases.
#pragma once

#include "diagnosis/phases.h"
#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

struct PhaseInterval {
  PhaseName phase;
  BootTime from;
  BootTime to;
};

// The intervals run from `milestones.start` to `milestones.end` without a gap. If the teardown is not
// complete, the last interval is still in progress.
std::vector<PhaseInterval> phaseIntervalsOf(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
