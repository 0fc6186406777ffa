// Classifies the system call in which a thread sleeps. The numbers are those of this program's architecture.
#pragma once

#include "ebb/api/observations.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

// Fills in the kind and the time-out.
Call classifyCall(const ebb_call& call);

// Returns the descriptor on which the call works, if it takes one.
std::optional<uint32_t> descriptorOf(const ebb_call& call);

}  // namespace ebb::tracer
