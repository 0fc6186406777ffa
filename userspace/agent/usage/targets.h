// What on this node there is to measure.
#pragma once

#include "agent/usage/history.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::report {

struct HostApplication {
  koordinator::Usage identity;
  std::string cgroup;
};

// Those in a NodeSLO's spec that say where their cgroup is. `systemd` is the kubelet's cgroup driver.
std::vector<HostApplication> hostApplicationsIn(json::View spec, bool systemd);

// `present`, and those of `earlier` that still have processes, as after a forced delete. One pod for each
// cgroup: a static pod's mirror can be replaced while it runs.
koordinator::Pods withLingering(const koordinator::Pods& present, const koordinator::Pods& earlier,
                                const std::function<bool(const Pod&)>& hasProcesses);

// Without its counters.
Subject subjectOf(const Pod& pod);

// Why koordlet is taken to be the node's reporter, or nothing.
std::optional<std::string> koordletAtWork(const koordinator::Pods& pods,
                                          const koordinator::NodeMetric& metric, const Plan& plan,
                                          WallTime now);

}  // namespace ebb::report
