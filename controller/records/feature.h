// What the controller always does: node teardowns, records for nodes without an agent, Events, expiry.
#pragma once

#include "base/flags.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature recordsFeature(Flags& flags);

}  // namespace ebb::controller
