// Converts the structures that the BPF programs write into observations.
#pragma once

#include <cstring>

#include "ebb/api/observations.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

// Returns the text of a NUL-padded array. It is escaped, because a workload may have chosen it.
template <size_t N>
std::string textOf(const char (&bytes)[N]) {
  return printable({bytes, ::strnlen(bytes, N)});
}

inline BootTime bootTime(uint64_t nanos) { return BootTime(Duration(nanos)); }

// The BPF programs write 0 for a time that has not come.
inline std::optional<BootTime> momentOf(uint64_t nanos) {
  return nanos == 0 ? std::nullopt : std::optional(bootTime(nanos));
}

inline uint64_t nanosOf(BootTime time) { return static_cast<uint64_t>(time.time_since_epoch().count()); }

Duration jiffy();

// Returns no text for the unspecified address.
std::string addressText(const __u32 (&words)[4]);

std::optional<ebb_address> parseAddress(const std::string& text);

ebb_pod_uid uidKeyOf(const std::string& podUid);

KernelEvent translate(const ebb_event& event);
Interruption translate(const ebb_interrupt& record);
OomMemory translate(const ebb_memory& memory);
ProbedPort translate(const ebb_probed_port& port, uint32_t number);
ProbedPort translate(const ebb_failed_probe& record);

// Omits the stack and the file, which are not part of this record. `now` is the time of the sample.
Thread translate(const ebb_thread& thread, BootTime now = {});
ProcessResources translate(const ebb_descriptors& descriptors, BootTime now);

// Rebuilds the events that a map entry stores. They equal the events that the ring buffer delivered or lost.
std::vector<KernelEvent> eventsIn(const ebb_cgroup& entry);

}  // namespace ebb::tracer
