// The feature that is always on. It writes NodeTeardowns and the pod records of nodes without an agent,
// keeps the workloads' histories, exports records, and deletes old ones.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature recordsFeature(Flags& flags);

}  // namespace ebb::controller
