// Reads the kernel's usage counters: the node's, and those of cgroups on v1 or v2.
#pragma once

#include "base/clock.h"
#include "tracer/tracer.h"

namespace ebb::usage {

struct Counters {
  Duration cpu{};      // used so far
  int64_t memory = 0;  // bytes that the kernel cannot simply drop
  int64_t cache = 0;   // bytes of page cache, not included in `memory`
};

// `proc` is where procfs is mounted.
Result<Counters> readNode(const std::string& proc);

// Returns the sum over the cgroups, which must not be nested. Returns nothing if none can be read, for
// example because they were removed.
std::optional<Counters> readCgroups(const tracer::Hierarchy& hierarchy,
                                    const std::vector<std::string>& paths);

// Returns each pod's top-level cgroups by pod UID. They are the pod's own cgroup, and any container cgroups
// that the runtime created outside it.
std::map<std::string, std::vector<std::string>> topCgroups(std::vector<tracer::KnownCgroup> cgroups);

}  // namespace ebb::usage
