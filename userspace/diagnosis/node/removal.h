// Explains the steps that follow a drain: volumes detach, the machine ends, and finalizers are removed.
#pragma once

#include "diagnosis/node/episode.h"
#include "diagnosis/time_attribution.h"

namespace ebb::diagnosis {

// Returns whether the drainer still has work to do on a node that it has emptied, although the Node is not
// deleted.
bool removalIsUnderWay(const NodeFacts& facts);

// Updates `status.steps`, and attributes their time. `status.causes` must still be those of the previous
// record.
void explainRemoval(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start,
                    TimeAttributor& attributor);

}  // namespace ebb::diagnosis
