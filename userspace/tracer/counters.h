// Converts the counters of one stop into an observation. This code does no I/O.
#pragma once

#include <functional>

#include "ebb/api/observations.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

// Holds a stop's entries in all the maps.
struct Counters {
  ebb_traffic traffic{};
  ebb_network network{};
  std::vector<std::pair<ebb_port_key, ebb_port>> morePorts;
  std::vector<std::pair<ebb_caller_key, ebb_caller>> callers;
  std::vector<std::pair<ebb_flow, ebb_flow_note>> dropped;
};

// Gives the short ID of the container with a cgroup id.
using ContainerOf = std::function<std::string(uint64_t)>;

Traffic translate(Counters counters, const ContainerOf& containerOf, BootTime now);

}  // namespace ebb::tracer
