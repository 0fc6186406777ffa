// Defines the settings and maps that the programs share, and the functions that write to the ring buffer.
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "ebb/bpf/abi.h"

// The tracer sets these before it loads the programs.
const volatile int hierarchy_id;  // 0 is cgroup v2
const volatile int hierarchy_is_pids;
const volatile __u64 node_root_id;
const volatile __u64 oldest_pod_id;  // no pod's cgroup has, or will have, a lower id
const volatile __u32 node_pid_namespace;
const volatile int trace_restarts;
const volatile int verbose;  // also report exits and forwarded signals that no diagnosis needs

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, struct ebb_cgroup);
} ebb_cgroups SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 512 * 1024);
} ebb_events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ebb_stats);
} ebb_stats SEC(".maps");

// A loop's condition. Without the barrier, clang 19 compares with the smaller of the two bounds, and the
// verifier of Linux 6.1 cannot see that the loop ends.
static __always_inline int below_both(__u32 index, __u32 constant, __u32 variable) {
  if (index >= constant) return 0;
  barrier_var(variable);
  return index < variable;
}

static __always_inline void* only_value(void* array) {
  const __u32 zero = 0;
  return bpf_map_lookup_elem(array, &zero);
}

// Returns 0, or an error such as -EEXIST. Older kernels set only the lower half of the helper's result.
static __always_inline int insert(void* map, const void* key, const void* value) {
  return (int)bpf_map_update_elem(map, key, value, BPF_NOEXIST);
}

#define COUNT(counter)                                   \
  do {                                                   \
    struct ebb_stats* stats = only_value(&ebb_stats);    \
    if (stats) __sync_fetch_and_add(&stats->counter, 1); \
  } while (0)

enum { EVENTS_PER_SECOND = 200 };

// Limits, for each container, the rate of the events that a workload can repeat at will. Otherwise one pod
// could fill the ring buffer and other pods would lose events. The races here only make the limit inexact.
static __always_inline int within_budget(struct ebb_cgroup* cgroup, __u64 now) {
  const __u32 second = now >> 30;
  if (cgroup->budget_second != second) {
    cgroup->budget_second = second;
    cgroup->budget_spent = 0;
  }
  if (verbose || cgroup->budget_spent++ < EVENTS_PER_SECOND) return 1;
  cgroup->lost_ns = now;
  COUNT(lost_over_budget);
  return 0;
}

// `size` must be a constant, and at least the size of an ebb_event.
static __always_inline struct ebb_event* reserve(__u64 size, enum ebb_event_kind kind, __u64 now) {
  struct ebb_event* event = bpf_ringbuf_reserve(&ebb_events, size, 0);
  if (!event) {
    COUNT(lost_ring_full);
    return 0;
  }
  __builtin_memset(event, 0, sizeof(*event));
  event->kind = kind;
  event->time_ns = now;
  return event;
}

static __always_inline struct ebb_event* reserve_for(struct ebb_cgroup* cgroup, __u64 size,
                                                     enum ebb_event_kind kind, __u64 now) {
  struct ebb_event* event = reserve(size, kind, now);
  if (!event) {
    cgroup->lost_ns = now;
    return 0;
  }
  event->cgroup_id = cgroup->owner;
  event->id = cgroup->id;
  return event;
}

// The reader sets this while it reads the ring buffer at every tick, as it does in a large drain.
int reader_polls;

enum urgency { CAN_WAIT, AWAITED, FREES_CAPACITY };

// Waking the reader costs ten times as much as the rest of the work. Most events therefore stay in the ring
// buffer until a later event wakes the reader.
static __always_inline void submit(struct ebb_event* event, enum urgency urgency) {
  const int wake = urgency >= (reader_polls ? FREES_CAPACITY : AWAITED) ||
                   bpf_ringbuf_query(&ebb_events, BPF_RB_AVAIL_DATA) >
                       bpf_ringbuf_query(&ebb_events, BPF_RB_RING_SIZE) / 4;
  bpf_ringbuf_submit(event, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
  COUNT(events);
}
