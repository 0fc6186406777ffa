// Tells wrappers, which only run another program, from programs that have workers of their own.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::diagnosis {

bool isShell(const Process& process);

// A wrapper is a shell, an init, a supervisor or a launcher.
bool isWrapper(const Process& process);

// Returns whether the child runs another program than its parent, as opposed to being one of its workers.
bool runsAnotherProgram(const Process& parent, const Process& child);

// Returns the leading threads of a process's children that have not exited.
std::vector<const Thread*> childrenOf(const Inspection& inspection, uint32_t pid);

// Returns whether one child of the process reads the output of another.
bool runsPipeline(const Inspection& inspection, uint32_t pid);

}  // namespace ebb::diagnosis
