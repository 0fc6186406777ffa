// Counts the connections that a stopping pod refuses, resets or closes without an answer. It sends no events,
// so a flood of SYNs costs only a counter.
//
// These programs also run in softirq, so a connection belongs to the pod of its network namespace. The
// current task is used only for traffic from the same node, which the kernel usually delivers in the sender's
// own context.
#pragma once

#include "networks.bpf.h"
#include "probes.bpf.h"
#include "sockets.bpf.h"
#include "tasks.bpf.h"

enum { TCP_FLAGS_OFFSET = 13, TCP_FLAG_SYN = 0x02, TCP_FLAG_ACK = 0x10 };

static __always_inline struct ebb_port* port_numbered(struct ebb_traffic* traffic, __u32 number) {
  for (int i = 0; i < EBB_PORTS; i++) {
    if (traffic->ports[i].number == number) return &traffic->ports[i];
  }
  return 0;
}

// The last entry also takes the counts of any further ports.
static __noinline struct ebb_port* add_port(struct ebb_traffic* traffic, __u32 number) {
  struct ebb_port* port = port_numbered(traffic, number);
  if (!port) port = port_numbered(traffic, 0);
  if (!port) return &traffic->ports[EBB_PORTS - 1];
  port->number = number;
  return port;
}

// Returns null if all entries belong to others.
static __noinline struct ebb_caller* add_caller(struct ebb_traffic* traffic, const __u32 address[4],
                                                __u32 port) {
  for (int i = 0; i < EBB_CALLERS; i++) {
    struct ebb_caller* caller = &traffic->callers[i];
    if (!caller->port) {
      caller->port = port;
      __builtin_memcpy(caller->address, address, sizeof(caller->address));
      return caller;
    }
    if (caller->port == port && is_same_address(caller->address, address)) return caller;
  }
  return 0;
}

static __always_inline __u64 current_container(void) {
  const struct ebb_cgroup* owner = owner_by_id(current_cgroup_id());
  return owner ? owner->owner : 0;
}

static __always_inline int is_loopback(const __u32 address[4]) {
  if (address[0] || address[1]) return 0;
  return address[2] ? bpf_ntohl(address[3]) >> 24 == 127 : address[3] == bpf_htonl(1);
}

// Containers also reach each other at the pod's own address.
static __noinline int is_within_pod(const struct sock* sock) {
  __u32 remote[4] = {};
  __u32 local[4] = {};
  read_remote_address(sock, remote);
  read_local_address(sock, local);
  return is_loopback(remote) || is_loopback(local) || is_same_address(remote, local);
}

static __always_inline void note_arrival(struct ebb_traffic* traffic, struct ebb_port* port) {
  __sync_fetch_and_add(&traffic->arrivals, 1);
  traffic->last_arrival_ns = port->last_request_ns = bpf_ktime_get_boot_ns();
}

// `jiffies` is one of a socket's time stamps.
static __noinline void keep_latest(__u64* latest_ns, __u32 jiffies) {
  const __u64 now = bpf_ktime_get_boot_ns();
  const __u64 age = (__u64)((__u32)bpf_jiffies64() - jiffies) * jiffy_ns;
  if (age < now && now - age > *latest_ns) *latest_ns = now - age;
}

static __always_inline void note_last_answer(__u64* latest_ns, const struct tcp_sock* tcp) {
  if (BPF_CORE_READ(tcp, data_segs_out)) keep_latest(latest_ns, BPF_CORE_READ(tcp, lsndtime));
}

static __noinline void note_listener_closed(struct ebb_traffic* traffic, const struct sock* sock) {
  __u32 local[4] = {};
  read_local_address(sock, local);
  struct ebb_port* port = add_port(traffic, local_port(sock));
  port->closed_ns = bpf_ktime_get_boot_ns();
  port->closed_by = current_container();
  port->external |= !is_loopback(local);
}

// A client's connection ends. If the pod ends it, a close with unread data goes straight to TCP_CLOSE, and so
// does a connection that is still in the queue of a closing listener.
static __noinline void note_close(struct ebb_traffic* traffic, const struct sock* sock, int state) {
  const struct tcp_sock* tcp = (const void*)sock;
  struct ebb_port* port = add_port(traffic, local_port(sock));
  keep_latest(&port->last_request_ns, BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime));
  note_last_answer(&port->last_answer_ns, tcp);
  if (state == TCP_CLOSE_WAIT || !traffic->signal_ns || BPF_CORE_READ(sock, sk_err)) return;

  const int reset = state == TCP_CLOSE && (!BPF_CORE_READ(sock, sk_socket) ||
                                           BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq));
  if (!reset && !is_unanswered(tcp)) return;
  __sync_fetch_and_add(&port->reset, reset);
  __sync_fetch_and_add(&port->cut, !reset);
  __u32 remote[4] = {};
  read_remote_address(sock, remote);
  struct ebb_caller* caller = add_caller(traffic, remote, local_port(sock));
  if (!caller) return;
  __sync_fetch_and_add(&caller->reset, reset);
  __sync_fetch_and_add(&caller->cut, !reset);
}

// A container's call to another fails, because that one has closed its listener.
static __always_inline void note_failed_call(struct ebb_traffic* traffic, const struct sock* sock,
                                             int refused) {
  struct ebb_port* port = port_numbered(traffic, remote_port(sock));
  if (!port || !port->closed_ns) return;
  const __u64 caller = current_container();
  if (caller != port->closed_by) {
    port->caller = caller;
  } else if (refused) {
    return;
  }
  __sync_fetch_and_add(&port->refused_within, refused);
  __sync_fetch_and_add(&port->reset_within, !refused);
}

static __noinline void note_state(struct ebb_traffic* traffic, const struct sock* sock, int old, int state) {
  // A new socket has no addresses until it is established.
  if (old == TCP_LISTEN && state == TCP_SYN_RECV) return;
  if (old == TCP_LISTEN) {
    note_listener_closed(traffic, sock);
  } else if (is_within_pod(sock)) {
    if (was_accepted(sock)) note_last_answer(&traffic->last_answer_within_ns, (const void*)sock);
    const int error = state == TCP_CLOSE ? BPF_CORE_READ(sock, sk_err) : 0;
    if (error == ECONNREFUSED || error == ECONNRESET) note_failed_call(traffic, sock, error == ECONNREFUSED);
  } else if (!was_accepted(sock)) {
    return;
  } else if (old == TCP_SYN_RECV) {
    if (state == TCP_ESTABLISHED && !mark_if_probe(traffic, sock))
      note_arrival(traffic, add_port(traffic, local_port(sock)));
  } else if (old == TCP_ESTABLISHED && !serves_probe(traffic, sock)) {
    note_close(traffic, sock, state);
  }
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(ebb_tcp_state, const struct sock* sock, int old, int state) {
  if (!any_pod_stops) return 0;
  if (state == TCP_SYN_SENT) note_connect(sock);
  if (old != TCP_LISTEN && old != TCP_SYN_RECV && old != TCP_SYN_SENT && old != TCP_ESTABLISHED) return 0;
  const struct ebb_netns netns = netns_of(BPF_CORE_READ(sock, __sk_common.skc_net.net));
  struct ebb_traffic* traffic = bpf_map_lookup_elem(&ebb_connections, &netns);
  if (traffic && BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP) note_state(traffic, sock, old, state);
  return 0;
}

// Returns whether the packet is a TCP SYN, and then fills in `flow` and `client`, which must be zeroed.
static __always_inline int read_syn(const struct sk_buff* packet, struct flow* flow, __u32 client[4]) {
  const __u8* head = BPF_CORE_READ(packet, head);
  const __u8* network = head + BPF_CORE_READ(packet, network_header);
  __u8 ip[10] = {};
  __u8 tcp[TCP_FLAGS_OFFSET + 1] = {};
  bpf_probe_read_kernel(ip, sizeof(ip), network);
  const int ipv4 = ip[0] >> 4 == 4;
  if ((ipv4 ? ip[9] : ip[6]) != IPPROTO_TCP) return 0;
  bpf_probe_read_kernel(tcp, sizeof(tcp), head + BPF_CORE_READ(packet, transport_header));
  bpf_probe_read_kernel(&flow->server, sizeof(flow->server), network + (ipv4 ? 16 : 36));
  if (ipv4) {
    client[2] = bpf_htonl(0xffff);
    bpf_probe_read_kernel(&client[3], sizeof(client[3]), network + 12);
  } else {
    bpf_probe_read_kernel(client, 4 * sizeof(__u32), network + 8);
  }
  flow->client_port = tcp[0] << 8 | tcp[1];
  flow->server_port = tcp[2] << 8 | tcp[3];
  return (tcp[TCP_FLAGS_OFFSET] & (TCP_FLAG_SYN | TCP_FLAG_ACK)) == TCP_FLAG_SYN;
}

// The tracer loads this only if the kernel's tracepoint has a reason.
SEC("tp_btf/kfree_skb")
int BPF_PROG(ebb_tcp_drop, const struct sk_buff* packet, void* location, int reason) {
  if (reason != bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NO_SOCKET)) return 0;
  const struct net_device* device = BPF_CORE_READ(packet, dev);
  const struct ebb_netns netns = netns_of(BPF_CORE_READ(device, nd_net.net));
  // A call within the pod is counted from its socket.
  if (netns.inode == node_net_namespace || BPF_CORE_READ(device, flags) & IFF_LOOPBACK) return 0;
  struct flow flow = {};
  __u32 client[4] = {};
  if (!read_syn(packet, &flow, client)) return 0;
  if (is_from_kubelet(&flow)) {
    // This may be a preStop hook, which can run before the agent has seen the deletion.
    struct ebb_network* network = bpf_map_lookup_elem(&ebb_networks, &netns);
    if (!network) return 0;
    network->kubelet_refused_ns = bpf_ktime_get_boot_ns();
    network->kubelet_refused_port = flow.server_port;
    return 0;
  }
  struct ebb_traffic* traffic = any_pod_stops ? bpf_map_lookup_elem(&ebb_connections, &netns) : 0;
  struct ebb_port* port = traffic ? port_numbered(traffic, flow.server_port) : 0;
  if (!port || !port->closed_ns) return 0;
  __sync_fetch_and_add(&port->refused, 1);
  note_arrival(traffic, port);
  struct ebb_caller* caller = add_caller(traffic, client, flow.server_port);
  if (caller) __sync_fetch_and_add(&caller->refused, 1);
  return 0;
}
