// --enable=cleanup deletes the objects that deleted Nodes left behind, as its rules say.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature cleanupFeature(Flags& flags);

}  // namespace ebb::controller
