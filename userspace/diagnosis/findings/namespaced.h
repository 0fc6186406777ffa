// Takes from a finding what a reader of only its pod's namespace must not learn.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

// Removes the processes outside the pod, which may belong to another namespace.
void keepOwnFacts(Cause& cause);

}  // namespace ebb::diagnosis
