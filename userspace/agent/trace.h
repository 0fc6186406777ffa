// Implements `ebb-agent trace`, which prints kernel events as they happen. It needs no cluster, and uses its
// own BPF maps.
#pragma once

#include <stop_token>

#include "ebb/api/observations.h"
#include "tracer/programs.h"

namespace ebb::agent {

// Describes an event without its time or pod: "SIGTERM from runc (pid 7) to sleep (pid 9): ignored ...".
std::string describe(const KernelEvent& event);

Result<> runTrace(tracer::Options options, bool asJson, const std::stop_token& stop);

}  // namespace ebb::agent
