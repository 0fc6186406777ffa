// Cuts a story into contiguous phases.
#pragma once

#include "diagnosis/pod/milestones.h"
#include "ebb/api/records.h"

namespace ebb::diagnosis {

// From how long a phase is overdue.
struct Thresholds {
  Duration workload = 1s;  // Hook and Shutdown
  Duration platform = 5s;  // the others
  // And from when a dead pod that the API shows as running is worth a write, to give its quota back.
  Duration exit = 1s;  // zero: never

  [[nodiscard]] Duration of(PhaseName phase) const {
    return phase == PhaseName::Hook || phase == PhaseName::Shutdown ? workload : platform;
  }
};

struct PhaseInterval {
  PhaseName phase;
  BootTime from;
  BootTime to;
};

// They run from the story's start to its end without a gap. The last one of a story that is not
// complete is still going.
std::vector<PhaseInterval> phaseIntervalsOf(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
