// Measures the traffic that came during a stop, and says which of it was not watched.
#pragma once

#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

// kube-proxy rewrites its rules at most once a second, so no balancer can be relied on to know sooner.
inline constexpr Duration kFastestBalancer = 1s;

// Returns null if the pod's connections were not counted.
const Traffic* watchedTraffic(const PodMilestones& milestones);

std::vector<Gap> connectionGaps(const PodMilestones& milestones);

// Returns nothing if no container ran.
std::optional<TrafficSummary> summarizeTraffic(const PodMilestones& milestones);

// Returns the preStop sleep for a stop that broke connections. It is longer than the one that the pod has.
int64_t sleepToAdd(const PodMilestones& milestones);

// Returns whether clients came until the network went. A packet that comes later never reaches the pod.
bool stillArriving(const PodMilestones& milestones, const Traffic& traffic);

// Returns the first listener that closed before any balancer could have known, if the pod was busy.
const PortTraffic* closedTooSoon(const PodMilestones& milestones, const Traffic& traffic);

}  // namespace ebb::diagnosis
