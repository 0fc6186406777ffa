// Follows the TCP sockets of a stopping pod: its listeners, its clients, and the calls between its
// containers.
//
// This program also runs in softirq, so a connection belongs to the pod of its network namespace. The current
// task is used only for what a process does itself, and for traffic within the pod, which the kernel usually
// delivers in the sender's own context.
#pragma once

#include "counters.bpf.h"
#include "hooks.bpf.h"
#include "probe_runs.bpf.h"
#include "requests.bpf.h"

static __always_inline __u64 current_container(void) {
  const struct ebb_cgroup* owner = owner_by_id(current_cgroup_id());
  return owner ? owner->owner : 0;
}

// Containers also reach each other at the pod's own address. A transparent proxy calls from its client's
// address, which only the route gives away. On the node's network, those two could be anybody.
static __always_inline int is_within_pod(const struct sock* sock, const struct ebb_flow* flow) {
  if (is_loopback(flow->client.words) || is_loopback(flow->server.words)) return 1;
  return BPF_CORE_READ(sock, __sk_common.skc_net.net, ns.inum) != node_net_namespace &&
         (is_same_address(flow->client.words, flow->server.words) ||
          BPF_CORE_READ(sock, sk_dst_cache, dev, flags) & IFF_LOOPBACK);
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

static __always_inline void note_last_use(struct ebb_activity* activity, const struct tcp_sock* tcp) {
  keep_latest(&activity->last_request_ns, BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime));
  note_last_answer(&activity->last_answer_ns, tcp);
}

// Returns whether a process makes this change, and not a packet or a timer.
static __always_inline int is_own_close(const struct sock* sock, int old, int state) {
  if (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK) return 1;
  return state == TCP_CLOSE &&
         (old == TCP_LISTEN || (old == TCP_ESTABLISHED && !BPF_CORE_READ(sock, sk_err)));
}

// Until its signal, a server closes connections as it always does. But a hook can also stop it.
static __always_inline enum verdict judge_if_stopping(const struct sock* sock, int state,
                                                      const struct ebb_port* port) {
  const struct ebb_cgroup* owner = owner_by_id(current_cgroup_id());
  const struct task_struct* task = (void*)bpf_get_current_task();
  const struct closer closer = {owner && owner->stop_ns ? owner->stop_ns : port->closed_ns,
                                BPF_CORE_READ(task, flags) & PF_EXITING};
  if (!closer.signal_ns && !closer.exiting) return NOT_STOPPING;
  return judge_close(sock, state, port, &closer);
}

static __always_inline void note_finished(struct ebb_port* port, const struct tcp_sock* tcp) {
  const __u32 answers = BPF_CORE_READ(tcp, data_segs_out);
  if (!answers) return;
  if (answers < port->fewest_answers || !port->finished) port->fewest_answers = answers;
  __sync_fetch_and_add(&port->finished, 1);
}

static __noinline void note_close(struct ebb_traffic* traffic, struct ebb_port* port, const struct sock* sock,
                                  int state, const struct ebb_flow* flow) {
  const struct tcp_sock* tcp = (const void*)sock;
  const enum verdict verdict = is_own_close(sock, TCP_ESTABLISHED, state)
                                   ? judge_if_stopping(sock, state, port)
                                   : judge_client_close(tcp, port);
  if (state == TCP_CLOSE_WAIT) note_finished(port, tcp);
  if (verdict == IDLE || verdict == RECENTLY_USED) {
    add_flow(traffic, flow, EBB_CLOSED_IDLE,
             mean_of(BPF_CORE_READ(tcp, bytes_received), BPF_CORE_READ(tcp, data_segs_in)), 0);
  }
  struct ebb_caller* caller = add_caller(traffic, flow);
  note_last_use(&port->activity, tcp);
  if (caller) note_last_use(&caller->activity, tcp);
  if (verdict == RECENTLY_USED) COUNT_FOR(port, caller, recent);
  if (verdict == UNCLEAR) COUNT_FOR(port, caller, unclear);
  if (verdict == CUT) COUNT_FOR(port, caller, cut);
  if (verdict == RESET) COUNT_FOR(port, caller, reset);
}

static __always_inline void note_accept(struct ebb_traffic* traffic, struct ebb_port* port,
                                        const struct sock* sock, const struct ebb_flow* flow) {
  if (mark_if_probe(flow, sock)) {
    __sync_fetch_and_add(&traffic->probes, 1);
    return;
  }
  note_arrival(traffic, port, add_caller(traffic, flow));
}

// The server's end of a call within the pod closes.
static __noinline void note_close_within(struct ebb_traffic* traffic, struct ebb_port* port,
                                         const struct sock* sock, int state) {
  port->served_within = 1;
  note_last_answer(&traffic->last_answer_within_ns, (const void*)sock);
  if (!is_own_close(sock, TCP_ESTABLISHED, state)) return;
  // Once the listener has closed, the caller's end counts a reset.
  const enum verdict verdict = judge_if_stopping(sock, state, port);
  if (verdict != CUT && (verdict != RESET || port->closed_ns)) return;
  __sync_fetch_and_add(&port->cut_within, 1);
  if (!port->closed_by) port->closed_by = current_container();
}

// The caller's end of a call within the pod fails. EPIPE follows a write to a server that had closed.
static __noinline void note_failed_call(struct ebb_traffic* traffic, const struct sock* sock) {
  const struct tcp_sock* tcp = (const void*)sock;
  const int error = BPF_CORE_READ(sock, sk_err);
  const __u32 lost_bytes = BPF_CORE_READ(tcp, write_seq) - BPF_CORE_READ(tcp, snd_una);
  const __u32 mean =
      mean_of(BPF_CORE_READ(tcp, bytes_sent) - lost_bytes, BPF_CORE_READ(tcp, data_segs_out) - 1);
  if (error != ECONNREFUSED && error != ECONNRESET &&
      (error != EPIPE || is_control_message(lost_bytes, mean)))
    return;
  struct ebb_port* port = find_port(traffic, EBB_TCP, remote_port(sock));
  if (!port || !port->closed_ns) return;
  // A reset for unread data is sent in the server's context.
  const __u64 caller = current_container();
  if (caller != port->closed_by || error != ECONNRESET) port->caller = caller;
  port->last_failure_within_ns = bpf_ktime_get_boot_ns();
  __sync_fetch_and_add(error == ECONNREFUSED ? &port->refused_within : &port->reset_within, 1);
}

static __noinline void note_state(struct ebb_traffic* traffic, const struct sock* sock, int old, int state) {
  struct ebb_flow flow = {traffic->since_ns, .server_port = local_port(sock),
                          .client_port = remote_port(sock)};
  read_local_address(sock, flow.server.words);
  read_remote_address(sock, flow.client.words);
  const int within = is_within_pod(sock, &flow);
  if (old != TCP_LISTEN && state != TCP_LISTEN && !was_accepted(sock)) {
    if (within && state == TCP_CLOSE) note_failed_call(traffic, sock);
    return;
  }
  struct ebb_port* port = add_port(traffic, EBB_TCP, flow.server_port);
  if (!port) return;
  if (state == TCP_LISTEN) {
    port->closed_ns = 0;
  } else if (old == TCP_LISTEN) {
    note_port_closed(traffic, port, current_container());
    port->external |= !is_loopback(flow.server.words);
  } else if (within) {
    if (old == TCP_ESTABLISHED) note_close_within(traffic, port, sock, state);
  } else if (old == TCP_SYN_RECV) {
    if (state == TCP_ESTABLISHED) note_accept(traffic, port, sock, &flow);
  } else if (old == TCP_ESTABLISHED && !serves_probe(sock, &flow)) {
    note_close(traffic, port, sock, state, &flow);
  }
}

// The next pod may listen on the same port, even while this one still stops.
static __noinline struct ebb_traffic* traffic_on_node(const struct sock* sock, int old, int state) {
  const int serves = old == TCP_LISTEN || state == TCP_LISTEN || was_accepted(sock);
  const struct ebb_port_key key = {0, serves ? local_port(sock) : remote_port(sock), EBB_TCP};
  if (state == TCP_LISTEN) bpf_map_delete_elem(&ebb_node_ports, &key);
  if (!serves || !is_own_close(sock, old, state)) return traffic_of_node_port(EBB_TCP, key.number);
  const struct ebb_cgroup* owner = owner_by_id(current_cgroup_id());
  struct ebb_traffic* traffic = owner ? traffic_of_pod(owner->id.pod_uid) : 0;
  if (traffic) claim_node_port(traffic, EBB_TCP, key.number);
  return traffic;
}

static __noinline void follow_socket(const struct sock* sock, int old, int state) {
  // Every connection of the node can come this far, so these are direct loads and not helper calls.
  const struct net* net = sock->__sk_common.skc_net.net;
  const struct ebb_netns netns = {net->ns.inum, net->hash_mix};
  const int on_node = netns.inode == node_net_namespace;
  if (on_node && state == TCP_SYN_SENT) note_connect(sock);
  if (may_be_probe(sock, old, state)) {
    note_open_probe(sock, old, state);
    if (trace_restarts) follow_probe(sock, old, state);
  }
  if (!any_pod_stops) return;
  struct ebb_traffic* traffic = on_node ? 0 : traffic_of_network(&netns);
  if (!on_node && !traffic) return;
  if (state == TCP_SYN_SENT) note_hook_call(sock);
  // A new socket has no addresses until it is established.
  const int ends =
      old == TCP_ESTABLISHED || old == TCP_CLOSE_WAIT || (state == TCP_CLOSE && old == TCP_LISTEN);
  if (!ends && old != TCP_SYN_RECV && old != TCP_SYN_SENT && state != TCP_LISTEN) return;
  if (sock->sk_protocol != IPPROTO_TCP) return;
  if (on_node) traffic = traffic_on_node(sock, old, state);
  if (traffic) note_state(traffic, sock, old, state);
}

// The work is in a call, so that other sockets do not pay for its stack frame and saved registers.
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(ebb_tcp_state, const struct sock* sock, int old, int state) {
  if (any_pod_stops || sock->sk_lingertime) follow_socket(sock, old, state);
  return 0;
}
