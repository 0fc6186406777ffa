// Sums up the traffic that came during a stop, and says which of it was not watched.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

std::vector<Gap> connectionGaps(const StopMilestones& stop);

// Returns nothing if no container ran.
std::optional<TrafficSummary> summarizeTraffic(const StopMilestones& stop);

// Returns when the pod last sent data on a connection that it had accepted, and that has closed since.
Moment lastAnswerOf(const StopMilestones& stop);

}  // namespace ebb::diagnosis
