// What on this node there is to measure.
#pragma once

#include "agent/usage/history.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::usage {

struct HostApplication {
  colocation::Usage identity;
  std::string cgroup;
};

// Those in a NodeSLO's spec that say where their cgroup is. `systemd` is the kubelet's cgroup driver.
std::vector<HostApplication> hostApplicationsIn(json::View spec, bool systemd);

// `present`, and those of `earlier` that still have processes, as after a forced delete. One pod for each
// cgroup: a static pod's mirror can be replaced while it runs.
colocation::Pods withLingering(const colocation::Pods& present, const colocation::Pods& earlier,
                               const std::function<bool(const Pod&)>& hasProcesses);

// Without its counters.
UsageTarget targetOf(const Pod& pod);

// Why koordlet is taken to be the node's reporter, or nothing.
std::optional<std::string> whyKoordletReports(const colocation::Pods& pods,
                                              const colocation::NodeMetric& metric,
                                              const SamplingPolicy& policy, WallTime now);

}  // namespace ebb::usage
