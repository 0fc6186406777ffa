// What inspections show. One look proves little: runc freezes a cgroup for a moment at every kill,
// and any write passes through state D. So a state counts only when two looks in a row agree.
#pragma once

#include <span>

#include "ebb/api/records.h"

namespace ebb::diagnosis {

using Inspections = std::span<const Inspection>;

// What keeps a container from acting on `signal`, or from finishing its exit, if the kernel does.
// An empty `container` stands for any of the pod's.
std::optional<Cause> kernelCause(Inspections inspections, const std::string& container, uint32_t signal);

// The process's first thread, at the last look that has it.
const Thread* lastSeen(Inspections inspections, uint32_t pid);

}  // namespace ebb::diagnosis
