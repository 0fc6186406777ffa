// Tells the kubelet's connections to a pod, which are probes and hooks, from those of clients.
#pragma once

#include "ebb/bpf/runtime_name.h"
#include "networks.bpf.h"
#include "sockets.bpf.h"
#include "tasks.bpf.h"

enum { KUBELET_SOCKETS = 1024 };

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

// Holds the probes whose connections are open, as their servers see them but without the client's address. A
// probe can begin before its pod's stop, when no accept is followed.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1024);
  __type(key, struct ebb_flow);
  __type(value, __u8);
} ebb_open_probes SEC(".maps");

// Since Kubernetes 1.27, every probe's socket has SO_LINGER. Few others do, so they cost only this one load.
static __always_inline int may_be_probe(const struct sock* sock, int old, int state) {
  return (state == TCP_SYN_SENT || state == TCP_CLOSE || old == TCP_SYN_SENT || old == TCP_ESTABLISHED) &&
         sock->sk_lingertime;
}

// MicroK8s and k3s run the kubelet inside a larger program, which can also be named after /proc/self/exe.
static __always_inline int current_is_kubelet(void) {
  char comm[EBB_COMM_SIZE] = {};
  const struct task_struct* task = (void*)bpf_get_current_task();
  BPF_CORE_READ_STR_INTO(&comm, task, group_leader, comm);
  const int is_named = ebb_starts_with(comm, "kubelet") || ebb_starts_with(comm, "kubelite") ||
                       ebb_starts_with(comm, "k3s") || (ebb_starts_with(comm, "exe") && !comm[3]);
  return is_named && !owner_by_id(current_cgroup_id());
}

static __always_inline __u32 last_word_of_remote(const struct sock* sock) {
  __u32 address[4] = {};
  read_remote_address(sock, address);
  return address[3];
}

static __always_inline __u64* kubelet_socket_for(__u32 last_word, __u32 port) {
  const __u32 index = (bpf_ntohl(last_word) + 257 * port) % KUBELET_SOCKETS;
  return bpf_map_lookup_elem(&ebb_kubelet, &index);
}

// A client's socket can get the memory of a closed socket of the kubelet, and must not inherit its entry.
// Only sockets on the node's network come here, so is_from_kubelet must rule out the others.
static __noinline void note_connect(const struct sock* sock) {
  __u64* latest = kubelet_socket_for(last_word_of_remote(sock), remote_port(sock));
  if (!latest) return;
  if (current_is_kubelet()) {
    *latest = (__u64)sock;
  } else if (*latest == (__u64)sock) {
    *latest = 0;
  }
}

// The current task is not enough, because ksoftirqd, RPS or a retransmission can deliver the packet. The
// sockets are not enough, because those without SO_LINGER are noted only while a pod stops.
static __noinline int is_from_kubelet(const struct ebb_flow* flow) {
  if (current_is_kubelet()) return 1;
  const __u64* latest = kubelet_socket_for(flow->server.words[3], flow->server_port);
  const struct sock* sock = latest ? (const void*)*latest : 0;
  return sock && last_word_of_remote(sock) == flow->server.words[3] &&
         remote_port(sock) == flow->server_port && local_port(sock) == flow->client_port &&
         BPF_CORE_READ(sock, __sk_common.skc_net.net, ns.inum) == node_net_namespace;
}

// `sock` is the client's end.
static __noinline void note_open_probe(const struct sock* sock, int old, int state) {
  const int opens = old == TCP_SYN_SENT && state == TCP_ESTABLISHED;
  if (!opens && state != TCP_CLOSE) return;
  struct ebb_flow flow = {.server_port = remote_port(sock), .client_port = local_port(sock)};
  read_remote_address(sock, flow.server.words);
  const __u8 present = 1;
  if (!opens) {
    bpf_map_delete_elem(&ebb_open_probes, &flow);
  } else if (is_from_kubelet(&flow)) {
    bpf_map_update_elem(&ebb_open_probes, &flow, &present, BPF_ANY);
  }
}

// Notes whether a socket that has just been accepted serves a probe, and returns that.
static __always_inline int mark_if_probe(const struct ebb_flow* flow, const struct sock* sock) {
  const __u64 address = (__u64)sock;
  const __u64 stop = flow->since_ns;
  if (is_from_kubelet(flow)) {
    bpf_map_update_elem(&ebb_probes, &address, &stop, BPF_ANY);
    return 1;
  }
  bpf_map_delete_elem(&ebb_probes, &address);
  return 0;
}

static __noinline int serves_probe(const struct sock* sock, const struct ebb_flow* flow) {
  const __u64 address = (__u64)sock;
  const __u64* stop = bpf_map_lookup_elem(&ebb_probes, &address);
  if (stop && *stop == flow->since_ns) return 1;
  const struct ebb_flow key = {
      .server = flow->server, .server_port = flow->server_port, .client_port = flow->client_port};
  return bpf_map_lookup_elem(&ebb_open_probes, &key) != 0;
}
