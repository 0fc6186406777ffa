// Holds the counters of a stopping pod's ports, callers and flows. Nothing here sends an event, so a flood of
// packets costs only counters. The agent removes the entries.
#pragma once

#include "networks.bpf.h"

// These maps are empty most of the time, so they take their memory only when they need it.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 2 * EBB_MAX_PORTS);
  __type(key, struct ebb_port_key);
  __type(value, struct ebb_port);
} ebb_ports SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4096);
  __type(key, struct ebb_caller_key);
  __type(value, struct ebb_caller);
} ebb_callers SEC(".maps");

// A packet that gets no answer is sent again, so such packets are counted by their flow.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 2 * EBB_MAX_FLOWS);
  __type(key, struct ebb_flow);
  __type(value, struct ebb_flow_note);
} ebb_flows SEC(".maps");

static const struct ebb_port no_port;
static const struct ebb_caller no_caller;

// Adds to a counter of a port, and to the same counter of the caller, which may be null.
#define COUNT_FOR(port, caller, counter)                     \
  do {                                                       \
    __sync_fetch_and_add(&(port)->counter, 1);               \
    if (caller) __sync_fetch_and_add(&(caller)->counter, 1); \
  } while (0)

// Returns the place of a port among the first ones, or else the first free place. The result goes through
// memory, or the verifier would check all that follows once for each place.
static __always_inline __u32 place_of(const struct ebb_traffic* traffic, enum ebb_protocol protocol,
                                      __u32 number) {
  __u32 place = 0;
  for (; place < EBB_FIRST_PORTS; place++) {
    const struct ebb_port* port = &traffic->ports[place];
    if (!port->number || (port->number == number && port->protocol == protocol)) break;
  }
  bpf_probe_read_kernel(&place, sizeof(place), &place);
  return place;
}

static __noinline struct ebb_port* find_port(struct ebb_traffic* traffic, enum ebb_protocol protocol,
                                             __u32 number) {
  const __u32 place = place_of(traffic, protocol, number);
  if (place < EBB_FIRST_PORTS) return traffic->ports[place].number ? &traffic->ports[place] : 0;
  const struct ebb_port_key key = {traffic->since_ns, number, protocol};
  return bpf_map_lookup_elem(&ebb_ports, &key);
}

// Returns null if there is no room.
static __noinline struct ebb_port* add_port(struct ebb_traffic* traffic, enum ebb_protocol protocol,
                                            __u32 number) {
  const __u32 place = place_of(traffic, protocol, number);
  struct ebb_port* port = 0;
  if (place < EBB_FIRST_PORTS) {
    port = &traffic->ports[place];
  } else {
    const struct ebb_port_key key = {traffic->since_ns, number, protocol};
    if (traffic->more_ports < EBB_MAX_PORTS && !insert(&ebb_ports, &key, &no_port))
      __sync_fetch_and_add(&traffic->more_ports, 1);
    port = bpf_map_lookup_elem(&ebb_ports, &key);
  }
  if (!port) {
    traffic->lost_ports = 1;
    return 0;
  }
  port->protocol = protocol;
  port->number = number;
  return port;
}

// Returns null if there is no room. The port's own counts are complete even then.
static __noinline struct ebb_caller* add_caller(struct ebb_traffic* traffic, const struct ebb_flow* flow) {
  const struct ebb_caller_key key = {flow->since_ns, flow->client, flow->server_port};
  struct ebb_caller* caller = bpf_map_lookup_elem(&ebb_callers, &key);
  if (caller || traffic->callers >= EBB_MAX_CALLERS) return caller;
  if (!insert(&ebb_callers, &key, &no_caller)) __sync_fetch_and_add(&traffic->callers, 1);
  return bpf_map_lookup_elem(&ebb_callers, &key);
}

// A flow that is known keeps its note.
static __noinline void add_flow(struct ebb_traffic* traffic, const struct ebb_flow* flow,
                                enum ebb_flow_state state, __u32 mean_bytes, __u32 sequence) {
  if (bpf_map_lookup_elem(&ebb_flows, flow)) return;
  // Idle connections leave half of the room to the flows that fail.
  const __u32 most = state == EBB_DROPPED ? EBB_MAX_FLOWS : EBB_MAX_FLOWS / 2;
  const struct ebb_flow_note note = {bpf_ktime_get_boot_ns(), state, mean_bytes, sequence};
  const int error = traffic->flows < most ? insert(&ebb_flows, flow, &note) : -1;
  if (!error) __sync_fetch_and_add(&traffic->flows, 1);
  if (state != EBB_DROPPED || error == -EEXIST) return;
  __sync_fetch_and_add(&traffic->failures, 1);
  if (error) traffic->lost_flows = 1;
}

static __noinline void add_arrival(struct ebb_activity* activity, __u64 now) {
  const __u64 last = activity->last_arrival_ns;
  __sync_fetch_and_add(&activity->arrivals, 1);
  activity->last_arrival_ns = now;
  if (!last) {
    activity->first_arrival_ns = now;
    return;
  }
  const __u64 gap = now > last ? now - last : 1;
  if (gap > activity->longest_gap_ns) activity->longest_gap_ns = gap;
  if (gap < activity->shortest_gap_ns || !activity->shortest_gap_ns) activity->shortest_gap_ns = gap;
}

static __always_inline void note_arrival(struct ebb_traffic* traffic, struct ebb_port* port,
                                         struct ebb_caller* caller) {
  const __u64 now = bpf_ktime_get_boot_ns();
  __sync_fetch_and_add(&traffic->arrivals, 1);
  traffic->last_arrival_ns = now;
  add_arrival(&port->activity, now);
  if (caller) add_arrival(&caller->activity, now);
}

static __always_inline void note_failure(struct ebb_traffic* traffic, struct ebb_port* port,
                                         struct ebb_caller* caller) {
  __sync_fetch_and_add(&traffic->failures, 1);
  port->activity.last_failure_ns = bpf_ktime_get_boot_ns();
  if (caller) caller->activity.last_failure_ns = port->activity.last_failure_ns;
}

static __always_inline void note_port_closed(const struct ebb_traffic* traffic, struct ebb_port* port,
                                             __u64 container) {
  port->closed_ns = bpf_ktime_get_boot_ns();
  port->closed_by = container;
  port->arrivals_before = traffic->arrivals;
  port->probes_before = traffic->probes;
}
