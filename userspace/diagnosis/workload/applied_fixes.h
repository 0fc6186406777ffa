// The rollout of a fix stops the pods that lack it, so the latest stops still show the fault.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// Returns the newest running pod, if no running pod has the revision that stopped.
const Pod* successorOf(const StopTotals& stopped, const std::vector<Pod>& pods);

// Replaces each fix that the successor's spec already has. A change of the image does not show there.
void dropAppliedFixes(StopTotals& stopped, const Pod& successor);

}  // namespace ebb::diagnosis
