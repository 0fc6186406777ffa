// --enable=cleanup: deletes, by rule, what deleted Nodes left behind.
#pragma once

#include "base/flags.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature cleanupFeature(Flags& flags);

}  // namespace ebb::controller
