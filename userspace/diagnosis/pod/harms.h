// Declares the detectors of what a stop broke, however fast it was.
#pragma once

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

std::vector<Harm> connectionHarms(const StopMilestones& stop);
std::vector<Harm> processHarms(const StopMilestones& stop);

}  // namespace ebb::diagnosis
