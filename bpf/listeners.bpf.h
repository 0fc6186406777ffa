// Finds the sockets of a stopping process among its first descriptors. UDP and Unix sockets have no
// tracepoint for their state, so they are read when the process is signalled and when it exits.
#pragma once

#include "counters.bpf.h"
#include "waits.bpf.h"

enum occasion { SIGNALLED, EXITING, KILLED };
enum { SHUTDOWN_BOTH = 3 };

static __always_inline struct ebb_traffic* traffic_of_container(__u64 container) {
  const struct ebb_cgroup* owner = bpf_map_lookup_elem(&ebb_cgroups, &container);
  return owner ? traffic_of_pod(owner->id.pod_uid) : 0;
}

static __always_inline void note_udp_socket(const struct sock* sock, __u64 container) {
  __u32 local[4] = {};
  read_local_address(sock, local);
  if (!is_udp_server(sock)) return;
  struct ebb_traffic* traffic = is_loopback(local) ? 0 : traffic_of_container(container);
  struct ebb_port* port = traffic ? add_port(traffic, EBB_UDP, local_port(sock)) : 0;
  if (!port) return;
  port->closed_by = container;
  port->external = 1;
  if (BPF_CORE_READ(sock, __sk_common.skc_net.net, ns.inum) == node_net_namespace)
    claim_node_port(traffic, EBB_UDP, port->number);
}

// Only a socket in a volume can be called by another container. An accepted one has its listener's path.
static __always_inline void note_unix_socket(const struct sock* sock, __u64 container,
                                             enum occasion occasion) {
  const struct dentry* file = BPF_CORE_READ((const struct unix_sock*)sock, path.dentry);
  if (!file || BPF_CORE_READ(file, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC) return;
  struct ebb_traffic* traffic = traffic_of_container(container);
  struct ebb_port* port = traffic ? add_port(traffic, EBB_UNIX, container) : 0;
  if (!port) return;
  port->closed_by = container;
  if (BPF_CORE_READ(sock, __sk_common.skc_state) != TCP_ESTABLISHED) return;
  port->served_within = 1;
  // The kernel does not say whether a call was answered. A worker that dies holds only the one that it
  // serves.
  if (occasion == KILLED && BPF_CORE_READ(sock, sk_shutdown) != SHUTDOWN_BOTH)
    __sync_fetch_and_add(&port->cut_within, 1);
}

// This function and the next are global, so that the verifier checks each once and not for every descriptor.
__noinline int ebb_note_socket(__u64 table, __u32 number, __u64 container, enum occasion occasion) {
  const struct file* file = file_numbered((const void*)table, number);
  const struct sock* sock = file ? socket_of(file) : 0;
  if (!sock) return 0;
  if (ip_protocol_of(sock, SOCK_DGRAM) == IPPROTO_UDP) {
    note_udp_socket(sock, container);
  } else if (is_unix_stream(sock)) {
    note_unix_socket(sock, container, occasion);
  }
  return 0;
}

// A helper such as epmd listens on every address, but only its own pod calls it.
__noinline int ebb_is_for_clients(__u64 table, __u32 number, __u64 container) {
  const struct file* file = file_numbered((const void*)table, number);
  const struct sock* sock = file ? tcp_socket_of(file) : 0;
  if (!sock || BPF_CORE_READ(sock, __sk_common.skc_state) != TCP_LISTEN) return 0;
  struct ebb_traffic* traffic = traffic_of_container(container);
  const struct ebb_port* port = traffic ? find_port(traffic, EBB_TCP, local_port(sock)) : 0;
  return !port || !port->served_within || port->activity.arrivals || port->activity.last_request_ns;
}

static __always_inline void scan_sockets(struct task_struct* task, const struct ebb_cgroup* owner,
                                         enum occasion occasion) {
  if (!traffic_of_pod(owner->id.pod_uid)) return;
  const __u64 table = (__u64)BPF_CORE_READ(task, files, fdt);
  for (__u32 number = 0; number < DESCRIPTORS_PER_BATCH; number++)
    ebb_note_socket(table, number, owner->owner, occasion);
}

static __always_inline int listens_for_clients(struct task_struct* task, const struct ebb_cgroup* owner) {
  const __u64 table = (__u64)BPF_CORE_READ(task, files, fdt);
  for (__u32 number = 0; number < DESCRIPTORS_PER_BATCH; number++) {
    if (ebb_is_for_clients(table, number, owner->owner)) return 1;
  }
  return 0;
}

// A container's Unix sockets are closed by now at the latest.
static __always_inline void note_container_exit(const struct ebb_cgroup* owner) {
  struct ebb_traffic* traffic = traffic_of_pod(owner->id.pod_uid);
  struct ebb_port* port = traffic ? find_port(traffic, EBB_UNIX, owner->owner) : 0;
  if (port) note_port_closed(traffic, port, owner->owner);
}
