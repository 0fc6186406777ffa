// Cuts a story into contiguous phases.
#pragma once

#include "diagnosis/phases.h"
#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

struct PhaseInterval {
  PhaseName phase;
  BootTime from;
  BootTime to;
};

// They run from the story's start to its end without a gap. The last one of a story that is not
// complete is still going.
std::vector<PhaseInterval> phaseIntervalsOf(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
