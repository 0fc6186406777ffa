// From the kernel's structures to observations.
#pragma once

#include <cstring>

#include "ebb/api/observations.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

// Of a NUL-padded array that a workload may have filled.
template <size_t N>
std::string textOf(const char (&bytes)[N]) {
  return printable({bytes, ::strnlen(bytes, N)});
}

inline BootTime bootTime(uint64_t nanos) { return BootTime(Duration(nanos)); }

KernelEvent translate(const ebb_event& event);

// Without its stack, which needs symbols.
Thread translate(const ebb_thread& thread);

// The events that a map entry remembers, equal to those that the ring carried or lost.
std::vector<KernelEvent> eventsIn(const ebb_cgroup& entry);

}  // namespace ebb::tracer
