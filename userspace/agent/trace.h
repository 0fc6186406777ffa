// `ebb-agent trace`: the kernel's events as they happen, with no cluster and maps of its own.
#pragma once

#include <stop_token>

#include "ebb/api/observations.h"
#include "tracer/programs.h"

namespace ebb::agent {

// What happened, without when or where: "SIGTERM from runc (pid 7) to sleep (pid 9): ignored, ...".
std::string describe(const KernelEvent& event);

Result<> runTrace(tracer::Options options, bool asJson, const std::stop_token& stop);

}  // namespace ebb::agent
