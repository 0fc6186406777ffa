// Finds causes in the inspections of a pod's threads and cgroups. A stuck or frozen state counts only if two
// inspections in a row show it, because runc freezes a cgroup briefly at every kill, and any write can be in
// state D briefly. If there is only one inspection, it is enough for SlowExit.
#pragma once

#include <span>

#include "ebb/api/records.h"

namespace ebb::diagnosis {

using Inspections = std::span<const Inspection>;

// Returns the kernel cause, if any, that keeps a container from acting on `signal` or from finishing its
// exit. An empty `container` means any container of the pod.
std::optional<Cause> kernelCause(Inspections inspections, const std::string& container, uint32_t signal);

// Returns whether a kernel cause explains a time in which `pid` may still have been working. SlowExit does
// only if `pid` itself was exiting at the first inspection.
bool explainsWaitFor(const Cause& cause, Inspections inspections, uint32_t pid);

// Returns null if there is no such thread.
const Thread* threadNumbered(const std::vector<Thread>& threads, uint32_t tid);

// Returns the process's main thread from the last inspection that contains it, or null.
const Thread* lastSeen(Inspections inspections, uint32_t pid);

}  // namespace ebb::diagnosis
