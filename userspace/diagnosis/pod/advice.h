// Makes the remedies of one stop fit each other, and the server that each container runs.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

void sharpenAdvice(const StopMilestones& stop, TeardownStatus& status);

}  // namespace ebb::diagnosis
