// Declares the detectors of what a stop broke, however fast it was.
#pragma once

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

std::vector<Harm> connectionHarms(const StopMilestones& stop);
std::vector<Harm> callHarms(const StopMilestones& stop);
// Returns whether calls between containers may have failed unseen.
bool hasUnclearCalls(const StopMilestones& stop);
std::vector<Harm> processHarms(const StopMilestones& stop);
std::vector<Harm> workHarms(const StopMilestones& stop);
std::optional<Harm> networkNotReleased(const PodMilestones& milestones);

}  // namespace ebb::diagnosis
