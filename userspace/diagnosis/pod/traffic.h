// Measures the traffic that came during a stop, and says which of it was not watched.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// kube-proxy rewrites its rules at most once a second, so no balancer can be relied on to know sooner.
inline constexpr Duration kFastestBalancer = 1s;

// Returns null if the pod's connections were not counted.
const Traffic* watchedTraffic(const StopMilestones& stop);

std::vector<Gap> connectionGaps(const StopMilestones& stop);

// Returns nothing if no container ran.
std::optional<TrafficSummary> summarizeTraffic(const StopMilestones& stop);

// Returns when the pod last sent data on a connection that it had accepted, and that has closed since.
Moment lastAnswerOf(const StopMilestones& stop);

// Returns the preStop sleep for a stop that broke connections. It is longer than the one that the pod has.
int64_t sleepToAdd(const StopMilestones& stop);

// Returns whether clients came until the network went. A packet that comes later never reaches the pod.
bool stillArriving(const StopMilestones& stop, const Traffic& traffic);

// Returns the first listener that closed before any balancer could have known, if the pod was busy.
const PortTraffic* closedTooSoon(const StopMilestones& stop, const Traffic& traffic);

}  // namespace ebb::diagnosis
