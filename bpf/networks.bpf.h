// Finds the pod that a socket or a packet belongs to, and starts to count when that pod begins to stop.
#pragma once

#include "maps.bpf.h"

// The tracer sets these before it loads the programs.
const volatile int trace_connections;
const volatile __u32 node_net_namespace;
const volatile __u32 jiffy_ns;

// This is 0 while ebb_connections is empty, so that the TCP programs can return without a lookup.
int any_pod_stops;

// A negative cache of network namespaces that have no stopping pod, so that other pods' connections cost no
// lookup during a drain. An entry is valid only in its generation, which ends when a stop or a network is
// added.
enum { CACHED_NETWORKS = 256 };
__u32 stop_generation;
__u64 not_stopping[CACHED_NETWORKS];

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, struct ebb_netns);
  __type(value, struct ebb_network);
} ebb_networks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 512);
  __type(key, struct ebb_pod_uid);
  __type(value, struct ebb_traffic);
} ebb_connections SEC(".maps");

// A pod on the node's network is known by its ports. It claims one when it closes a socket there.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4096);
  __type(key, struct ebb_port_key);
  __type(value, struct ebb_pod_uid);
} ebb_node_ports SEC(".maps");

// The agent adds the addresses of a stopping pod, and removes them when it ends its watch for late clients.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1024);
  __type(key, struct ebb_address);
  __type(value, struct ebb_pod_uid);
} ebb_addresses SEC(".maps");

static const struct ebb_traffic no_traffic;

static __always_inline struct ebb_netns netns_of(const struct net* net) {
  return (struct ebb_netns){BPF_CORE_READ(net, ns.inum), BPF_CORE_READ(net, hash_mix)};
}

// `pod_uid` may be null.
static __always_inline struct ebb_traffic* traffic_of_pod(const void* pod_uid) {
  return pod_uid && any_pod_stops ? bpf_map_lookup_elem(&ebb_connections, pod_uid) : 0;
}

static __always_inline struct ebb_traffic* traffic_of_network(const struct ebb_netns* netns) {
  __u64* cached = &not_stopping[netns->salt % CACHED_NETWORKS];
  const __u64 entry = (__u64)netns->inode << 32 | stop_generation;
  if (*cached == entry) return 0;
  struct ebb_traffic* traffic = traffic_of_pod(bpf_map_lookup_elem(&ebb_networks, netns));
  if (!traffic) *cached = entry;
  return traffic;
}

static __always_inline struct ebb_traffic* traffic_of_node_port(enum ebb_protocol protocol, __u32 number) {
  const struct ebb_port_key key = {0, number, protocol};
  return traffic_of_pod(bpf_map_lookup_elem(&ebb_node_ports, &key));
}

static __always_inline void claim_node_port(const struct ebb_traffic* traffic, enum ebb_protocol protocol,
                                            __u32 number) {
  const struct ebb_port_key key = {0, number, protocol};
  bpf_map_update_elem(&ebb_node_ports, &key, traffic->pod_uid, BPF_ANY);
}

static __always_inline void note_network(struct task_struct* task, const struct ebb_cgroup* owner) {
  if (!trace_connections) return;
  const struct ebb_netns netns = netns_of(BPF_CORE_READ(task, nsproxy, net_ns));
  if (!netns.inode || netns.inode == node_net_namespace || bpf_map_lookup_elem(&ebb_networks, &netns)) return;
  struct ebb_network network = {};
  __builtin_memcpy(network.pod_uid, owner->id.pod_uid, EBB_UID_SIZE);
  insert(&ebb_networks, &netns, &network);
  __sync_fetch_and_add(&stop_generation, 1);
}

// The agent adds the entry when it sees the deletion. But a listener can close before that, in the same
// millisecond as the signal, so the signal adds it too.
static __noinline void note_stop_signal(struct task_struct* task, const struct ebb_cgroup* owner, __u64 now) {
  if (!trace_connections) return;
  note_network(task, owner);
  const struct ebb_traffic* earlier = bpf_map_lookup_elem(&ebb_connections, owner->id.pod_uid);
  if (!earlier || earlier->restarted_ns)
    bpf_map_update_elem(&ebb_connections, owner->id.pod_uid, &no_traffic, earlier ? BPF_ANY : BPF_NOEXIST);
  struct ebb_traffic* traffic = bpf_map_lookup_elem(&ebb_connections, owner->id.pod_uid);
  if (!traffic) return;
  __builtin_memcpy(traffic->pod_uid, owner->id.pod_uid, EBB_UID_SIZE);
  traffic->netns = netns_of(BPF_CORE_READ(task, nsproxy, net_ns));
  if (!traffic->since_ns) traffic->since_ns = now;
  if (!traffic->signal_ns) traffic->signal_ns = now;
  any_pod_stops = 1;
  __sync_fetch_and_add(&stop_generation, 1);
}

// If a container starts, the earlier signal was a restart, whose counts are no part of the next stop. Until
// then they go on, because clients are refused until the new container listens.
static __always_inline void note_container_start(const struct ebb_cgroup* owner) {
  struct ebb_traffic* traffic = traffic_of_pod(owner->id.pod_uid);
  if (traffic && traffic->since_ns == traffic->signal_ns) traffic->restarted_ns = bpf_ktime_get_boot_ns();
}
