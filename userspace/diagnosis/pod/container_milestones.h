// The part of reading a story that concerns containers.
#pragma once

#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

// Fills in `containers` and the sandbox's facts, and moves `start` back to the first sign among them.
void readContainers(const Timeline& timeline, BootTime now, PodMilestones& milestones);

}  // namespace ebb::diagnosis
