// Finds the pods and host applications on this node whose usage is measured.
#pragma once

#include "agent/usage/history.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::usage {

struct HostApplication {
  colocation::Usage identity;
  std::string cgroup;
};

// Returns the host applications in a NodeSLO's spec that have a cgroup path. `systemd` is true if the kubelet
// uses the systemd cgroup driver.
std::vector<HostApplication> hostApplicationsIn(json::View spec, bool systemd);

// Returns `present` and the pods in `earlier` that still have processes, for example after a forced delete.
// It returns one pod for each cgroup, because a static pod's mirror pod can be replaced while it runs.
colocation::Pods withLingering(const colocation::Pods& present, const colocation::Pods& earlier,
                               const std::function<bool(const Pod&)>& hasProcesses);

// Returns the pod's target without its counters.
UsageTarget targetOf(const Pod& pod);

// Returns whether no container of the pod has started. Such a pod is left out of the report, so that the
// controller counts its request and not its usage of almost zero.
bool awaitsStart(const Pod& pod);

}  // namespace ebb::usage
