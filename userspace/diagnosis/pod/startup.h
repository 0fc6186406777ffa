// Decides whether the kubelet is still starting a deleted pod. The kubelet finishes a start that is in
// progress before it acts on the deletion, so a pod without processes can get new ones.
#pragma once

#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

// Returns the containers that the kubelet starts next, in order, according to the pod's status.
std::vector<const Container*> containersToStart(const Pod& pod);

// Returns whether one of those containers has never run. The others may only be waiting in a restart backoff.
bool awaitsFirstStart(const Pod& pod);

// Returns the time from which no container can start, if there is evidence for it. The containers, the
// network and the object must be in `milestones` already.
Moment whenStartsEnded(const Timeline& timeline, const PodMilestones& milestones, BootTime now);

}  // namespace ebb::diagnosis
