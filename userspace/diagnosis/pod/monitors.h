// Tells scrapes and health checks from clients. They lose nothing when they fail, and no sleep would help
// them.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::diagnosis {

// Returns whether the name of a port says that it is for metrics or probes.
bool isMonitoringPortName(std::string_view name);

// Returns whether the pod names the port for monitoring, or its owner has told ebbtrace to ignore it.
bool isMonitoringPort(const Pod& pod, uint32_t number);
bool isScrapedPort(const Pod& pod, uint32_t number);

// Returns the clients' part of the traffic, and then the monitors' part.
std::pair<Traffic, Traffic> setMonitorsAside(const Traffic& traffic, const Pod& pod);

// Returns whether a caller that is among the monitors may yet turn out to be a slow client.
bool hasDoubtfulMonitor(const Traffic& monitors, const Pod& pod, BootTime deletedAt);

}  // namespace ebb::diagnosis
