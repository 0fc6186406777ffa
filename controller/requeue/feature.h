// --enable=requeue makes the scheduler retry the pods that may fit after a Node's deletion.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature requeueFeature(Flags& flags);

}  // namespace ebb::controller
