// Decides on which ports a pod listens for clients, and whether any used it.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// Returns whether clients outside the pod used the port in or just before the stop.
bool wasServed(const StopMilestones& stop, const PortTraffic& port);

// Sets `served`, `lastRequestMs` and the lists of ports.
void describeClients(const StopMilestones& stop, TrafficSummary& summary);

}  // namespace ebb::diagnosis
