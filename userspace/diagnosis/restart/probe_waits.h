// Reads the inspections that were taken while a container's probe was failing.
#pragma once

#include <set>

#include "diagnosis/pod/kernel_causes.h"

namespace ebb::diagnosis {

// Returns what kept the container from answering on that port, if two inspections show it.
std::optional<WaitingOn> waitBehindProbe(Inspections inspections, const std::string& container,
                                         uint32_t port);

// Returns the pod's TCP listeners by port, each with the length of its accept queue if that was full.
std::map<uint32_t, uint64_t> listenersIn(Inspections inspections);

}  // namespace ebb::diagnosis
