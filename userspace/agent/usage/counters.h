// Reads the kernel's usage counters: the node's, and those of cgroups on v1 or v2.
#pragma once

#include "base/clock.h"
#include "tracer/tracer.h"

namespace ebb::usage {

struct Counters {
  Duration cpu{};      // used so far
  int64_t memory = 0;  // bytes that the kernel cannot simply drop
  int64_t cache = 0;   // bytes of page cache, on top of that
};

// `proc` is where procfs is mounted.
Result<Counters> readNode(const std::string& proc);

// The sum over cgroups, none of which is below another. Nothing if none can be read, as when they have gone.
std::optional<Counters> readCgroups(const tracer::Hierarchy& hierarchy,
                                    const std::vector<std::string>& paths);

// By pod UID, the topmost of its cgroups: the pod's own, and those of containers that a runtime put
// elsewhere.
std::map<std::string, std::vector<std::string>> topCgroups(std::vector<tracer::KnownCgroup> cgroups);

}  // namespace ebb::usage
