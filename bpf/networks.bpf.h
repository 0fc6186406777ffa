// Finds the network namespace of each pod, and starts to count its connections when the pod begins to stop.
#pragma once

#include "maps.bpf.h"

// The tracer sets these before it loads the programs.
const volatile int trace_connections;
const volatile __u32 node_net_namespace;
const volatile __u32 jiffy_ns;

// This is 0 while ebb_connections is empty, so that the TCP programs can return without a lookup.
int any_pod_stops;

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, struct ebb_netns);
  __type(value, struct ebb_network);
} ebb_networks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 512);
  __type(key, struct ebb_netns);
  __type(value, struct ebb_traffic);
} ebb_connections SEC(".maps");

static const struct ebb_traffic no_traffic;

static __always_inline struct ebb_netns netns_of(const struct net* net) {
  return (struct ebb_netns){BPF_CORE_READ(net, ns.inum), BPF_CORE_READ(net, hash_mix)};
}

// A pod in the node's own namespace cannot be told from the node, so it is not watched.
static __always_inline int has_own_network(struct task_struct* task, struct ebb_netns* netns) {
  if (!trace_connections) return 0;
  *netns = netns_of(BPF_CORE_READ(task, nsproxy, net_ns));
  return netns->inode != 0 && netns->inode != node_net_namespace;
}

static __always_inline void note_network(struct task_struct* task, const struct ebb_cgroup* owner) {
  struct ebb_netns netns;
  if (!has_own_network(task, &netns) || bpf_map_lookup_elem(&ebb_networks, &netns)) return;
  struct ebb_network network = {};
  __builtin_memcpy(network.pod_uid, owner->id.pod_uid, EBB_UID_SIZE);
  bpf_map_update_elem(&ebb_networks, &netns, &network, BPF_NOEXIST);
}

// The agent adds the entry when it sees the deletion. But a listener can close before that, in the same
// millisecond as the signal, so the signal adds it too.
static __always_inline void note_stop_signal(struct task_struct* task, const struct ebb_cgroup* owner,
                                             __u64 now) {
  struct ebb_netns netns;
  if (!has_own_network(task, &netns)) return;
  bpf_map_update_elem(&ebb_connections, &netns, &no_traffic, BPF_NOEXIST);
  struct ebb_traffic* traffic = bpf_map_lookup_elem(&ebb_connections, &netns);
  if (!traffic) return;
  __builtin_memcpy(traffic->pod_uid, owner->id.pod_uid, EBB_UID_SIZE);
  if (!traffic->since_ns) traffic->since_ns = now;
  if (!traffic->signal_ns) traffic->signal_ns = now;
  any_pod_stops = 1;
}
