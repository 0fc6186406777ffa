// Decides on which ports a pod listens for clients, and whether any used it.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// Returns whether the name of a port says that it is for metrics or probes.
bool isMonitoringPortName(std::string_view name);

// Sets `served`, `lastRequestMs` and the lists of ports.
void describeClients(const StopMilestones& stop, const Traffic& traffic, TrafficSummary& summary);

}  // namespace ebb::diagnosis
