// Changes a container's probes so that they no longer restart a program that is only slow. Each function
// returns a sentence for its change, which is empty if there was none to make. It returns nothing if the
// container lacks the probe.
#pragma once

#include "diagnosis/fix/pod_template.h"

namespace ebb::diagnosis {

std::optional<std::string> allowStartup(ContainerTemplate& container, int64_t seconds);

// `kind` is "liveness" or "startup".
std::optional<std::string> raiseTimeout(ContainerTemplate& container, std::string_view kind, int64_t seconds);

}  // namespace ebb::diagnosis
