#pragma once

#include "base/flags.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// Has the scheduler try again the pods that a Node's deletion may have made room for.
Feature requeueFeature(Flags& flags);

}  // namespace ebb::controller
