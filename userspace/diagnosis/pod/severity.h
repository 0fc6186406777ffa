// Decides which of a container's causes are only Info, because the pod's owner asked for that time, or
// the grace period is meant for it.
#pragma once

#include "base/result.h"
#include "diagnosis/pod/attribution.h"

namespace ebb::diagnosis {

// Returns the value of the pod's expected-shutdown annotation, or zero if it has none.
Result<Duration> expectedShutdownOf(const Pod& pod);

// `attributions` are those of that container.
void setSeverities(const StopMilestones& stop, const ContainerMilestones& container,
                   std::vector<Attribution>& attributions);

}  // namespace ebb::diagnosis
