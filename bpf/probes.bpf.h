// Tells the kubelet's connections to a pod, which are probes and hooks, from those of clients.
#pragma once

#include "ebb/bpf/runtime_name.h"
#include "sockets.bpf.h"

enum { KUBELET_SOCKETS = 1024 };

struct flow {
  __u32 server;  // the last four bytes of its address
  __u32 server_port;
  __u32 client_port;
};

// Holds a pointer to the kubelet's latest socket for each hash of a server's address and port. The socket's
// own port must be read later, because connect() chooses it after the tracepoint has run.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, KUBELET_SOCKETS);
  __type(key, __u32);
  __type(value, __u64);
} ebb_kubelet SEC(".maps");

// Holds the addresses of the sockets that serve the kubelet's probes. The kernel reuses an address, so the
// value names the stop by its since_ns, and an entry of another stop does not count.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 256);
  __type(key, __u64);
  __type(value, __u64);
} ebb_probes SEC(".maps");

static __always_inline int current_is_kubelet(void) {
  char comm[EBB_COMM_SIZE] = {};
  const struct task_struct* task = (void*)bpf_get_current_task();
  BPF_CORE_READ_STR_INTO(&comm, task, group_leader, comm);
  return ebb_starts_with(comm, "kubelet") || ebb_starts_with(comm, "kubelite") ||
         ebb_starts_with(comm, "k3s-");
}

static __always_inline struct flow flow_of_client(const struct sock* sock) {
  __u32 server[4] = {};
  read_remote_address(sock, server);
  return (struct flow){server[3], remote_port(sock), local_port(sock)};
}

static __always_inline __u64* kubelet_socket_for(const struct flow* flow) {
  const __u32 index = (bpf_ntohl(flow->server) + 257 * flow->server_port) % KUBELET_SOCKETS;
  return bpf_map_lookup_elem(&ebb_kubelet, &index);
}

// A client's socket can get the memory of a closed socket of the kubelet, and must not inherit its entry.
static __noinline void note_connect(const struct sock* sock) {
  const struct flow flow = flow_of_client(sock);
  __u64* latest = kubelet_socket_for(&flow);
  if (!latest) return;
  if (current_is_kubelet()) {
    *latest = (__u64)sock;
  } else if (*latest == (__u64)sock) {
    *latest = 0;
  }
}

// The current task is not enough, because ksoftirqd, RPS or a retransmission can deliver the packet. The
// sockets are not enough, because they are noted only while a pod stops.
static __noinline int is_from_kubelet(const struct flow* flow) {
  if (current_is_kubelet()) return 1;
  const __u64* latest = kubelet_socket_for(flow);
  if (!latest || !*latest) return 0;
  const struct flow known = flow_of_client((const void*)*latest);
  return known.server == flow->server && known.server_port == flow->server_port &&
         known.client_port == flow->client_port;
}

// Notes whether a socket that has just been accepted serves a probe, and returns that.
static __always_inline int mark_if_probe(const struct ebb_traffic* traffic, const struct sock* sock) {
  __u32 server[4] = {};
  read_local_address(sock, server);
  const struct flow flow = {server[3], local_port(sock), remote_port(sock)};
  const __u64 address = (__u64)sock;
  const __u64 stop = traffic->since_ns;
  if (is_from_kubelet(&flow)) {
    bpf_map_update_elem(&ebb_probes, &address, &stop, BPF_ANY);
    return 1;
  }
  bpf_map_delete_elem(&ebb_probes, &address);
  return 0;
}

static __always_inline int serves_probe(const struct ebb_traffic* traffic, const struct sock* sock) {
  const __u64 address = (__u64)sock;
  const __u64* stop = bpf_map_lookup_elem(&ebb_probes, &address);
  return stop && *stop == traffic->since_ns;
}
