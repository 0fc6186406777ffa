// Measures the preStop sleep that would have covered a stop's clients, and decides which containers need it.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// Returns whether clients may have come after the last that was counted.
bool mayLackClients(const StopMilestones& stop);

// Sets `sleepSeconds`, `atLeast` and `advice`.
void describeSleep(const StopMilestones& stop, TrafficSummary& summary);

// Returns the remedy for clients that came too late for the port. It is `otherwise` if the containers already
// sleep for as long as their balancer needs.
Remedy remedyForLateClients(const StopMilestones& stop, const PortTraffic& port,
                            RemedyKind otherwise = RemedyKind::FinishRequests);

}  // namespace ebb::diagnosis
