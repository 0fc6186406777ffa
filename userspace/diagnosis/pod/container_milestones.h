// Reads the milestones of each container from a pod's timeline.
#pragma once

#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

// Fills in `containers` and the sandbox's fields, and moves `start` back to the earliest hook or stop signal.
void readContainers(const Timeline& timeline, BootTime now, PodMilestones& milestones);

}  // namespace ebb::diagnosis
