// Counts the packets for a stopping pod that reach no socket. While its network exists, its own namespace
// drops them. After that the node does, or a bridge floods them and the other pods do.
#pragma once

#include "counters.bpf.h"
#include "probes.bpf.h"
#include "requests.bpf.h"

enum { TCP_FLAG_SYN = 0x02, TCP_FLAG_RST = 0x04, TCP_FLAG_ACK = 0x10, IPV6_HEADER = 40 };

enum drop { DROPPED_OTHERWISE, NO_SOCKET, FILTERED };

// A bridge that floods a SYN delivers all of its copies on one CPU, one after another.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ebb_flow);
} ebb_last_refused SEC(".maps");

struct packet {
  struct ebb_flow flow;
  int opens;  // it is a SYN or a datagram
  int bytes;  // of a TCP segment's payload
  __u32 sequence;
};

// Returns whether it is a datagram, a SYN or a segment with data. `out` must be zeroed.
static __noinline int read_headers(const struct sk_buff* skb, struct packet* out) {
  const __u8* network = BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, network_header);
  const int type = bpf_ntohs(BPF_CORE_READ(skb, protocol));
  __u8 ip[10] = {};
  bpf_probe_read_kernel(ip, sizeof(ip), network);
  const int v4 = type == ETH_P_IP;
  const int protocol = v4 ? ip[9] : ip[6];
  const int later_fragment = v4 && ((ip[6] & 0x1f) | ip[7]);
  if ((!v4 && type != ETH_P_IPV6) || (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) || later_fragment)
    return 0;

  struct ebb_flow* flow = &out->flow;
  if (v4) {
    flow->client.words[2] = flow->server.words[2] = bpf_htonl(0xffff);
    bpf_probe_read_kernel(&flow->client.words[3], sizeof(__u32), network + 12);
    bpf_probe_read_kernel(&flow->server.words[3], sizeof(__u32), network + 16);
  } else {
    bpf_probe_read_kernel(&flow->client, sizeof(flow->client), network + 8);
    bpf_probe_read_kernel(&flow->server, sizeof(flow->server), network + 24);
  }
  const int header = v4 ? (ip[0] & 0xf) * 4 : IPV6_HEADER;
  __u8 transport[14] = {};
  bpf_probe_read_kernel(transport, 4, network + header);
  flow->client_port = transport[0] << 8 | transport[1];
  flow->server_port = transport[2] << 8 | transport[3];
  if (protocol == IPPROTO_UDP) {
    flow->protocol = EBB_UDP;
    return out->opens = 1;
  }
  bpf_probe_read_kernel(transport, sizeof(transport), network + header);
  out->sequence = (__u32)transport[4] << 24 | transport[5] << 16 | transport[6] << 8 | transport[7];
  out->opens = (transport[13] & (TCP_FLAG_SYN | TCP_FLAG_ACK)) == TCP_FLAG_SYN;
  out->bytes = (v4 ? (ip[2] << 8 | ip[3]) - header : ip[4] << 8 | ip[5]) - (transport[12] >> 4) * 4;
  return !(transport[13] & TCP_FLAG_RST) && (out->opens || out->bytes > 0);
}

// A request has come on a connection that the pod had closed as idle.
static __always_inline void note_late_data(struct ebb_traffic* traffic, struct ebb_port* port,
                                           const struct packet* packet) {
  struct ebb_flow_note* note = bpf_map_lookup_elem(&ebb_flows, &packet->flow);
  if (!note || note->state != EBB_CLOSED_IDLE) return;
  note->state = EBB_SET_ASIDE;
  if (is_control_message(packet->bytes, note->mean_bytes)) return;
  struct ebb_caller* caller = add_caller(traffic, &packet->flow);
  COUNT_FOR(port, caller, crossed);
  note_failure(traffic, port, caller);
}

// A client that is refused counts as nothing else, even if an earlier try or a copy of its SYN was dropped.
static __always_inline void note_refused_flow(const struct ebb_flow* flow) {
  struct ebb_flow* last = only_value(&ebb_last_refused);
  if (last) *last = *flow;
  struct ebb_flow_note* note = bpf_map_lookup_elem(&ebb_flows, flow);
  if (note && note->state == EBB_DROPPED) note->state = EBB_SET_ASIDE;
}

static __always_inline int was_just_refused(const struct ebb_flow* flow) {
  const struct ebb_flow* last = only_value(&ebb_last_refused);
  return last && last->since_ns == flow->since_ns && last->server_port == flow->server_port &&
         last->client_port == flow->client_port && is_same_address(last->client.words, flow->client.words);
}

// A client can use its port again. Unlike a SYN that is sent again, that one has another sequence number.
static __always_inline void note_port_reuse(struct packet* syn) {
  struct ebb_flow_note* first = bpf_map_lookup_elem(&ebb_flows, &syn->flow);
  if (!first) return;
  // The agent adds flows from conntrack, which does not show the number.
  if (first->state == EBB_DROPPED && !first->sequence) first->sequence = syn->sequence;
  if (first->sequence != syn->sequence) syn->flow.sequence = syn->sequence;
}

// A refused SYN gets a reset, so it is never sent again.
static __always_inline void count_syn(struct ebb_traffic* traffic, struct ebb_port* port, struct packet* syn,
                                      int refused) {
  const struct ebb_flow* flow = &syn->flow;
  note_port_reuse(syn);
  if (is_from_kubelet(flow)) {
    if (!refused) add_flow(traffic, flow, EBB_SET_ASIDE, 0, syn->sequence);
  } else if (refused) {
    struct ebb_caller* caller = add_caller(traffic, flow);
    COUNT_FOR(port, caller, refused);
    note_arrival(traffic, port, caller);
    note_failure(traffic, port, caller);
    note_refused_flow(flow);
  } else if (!was_just_refused(flow)) {
    add_flow(traffic, flow, EBB_DROPPED, 0, syn->sequence);
  }
}

static __noinline void count_packet(struct ebb_traffic* traffic, struct packet* packet, int refused) {
  struct ebb_flow* flow = &packet->flow;
  flow->since_ns = traffic->since_ns;
  struct ebb_port* port = find_port(traffic, flow->protocol, flow->server_port);
  if (!port) return;
  if (!packet->opens) {
    note_late_data(traffic, port, packet);
  } else if (flow->protocol == EBB_UDP) {
    if (traffic->signal_ns || refused) add_flow(traffic, flow, EBB_DROPPED, 0, 0);
  } else if (port->closed_ns) {
    count_syn(traffic, port, packet, refused);
  }
}

// This may be a preStop hook, which can run before the agent has seen the deletion.
static __always_inline void note_refused_kubelet(struct ebb_network* network, const struct packet* packet) {
  if (!packet->opens || packet->flow.protocol != EBB_TCP || !is_from_kubelet(&packet->flow)) return;
  network->kubelet_refused_ns = bpf_ktime_get_boot_ns();
  network->kubelet_refused_port = packet->flow.server_port;
}

static __always_inline void note_drop(const struct sk_buff* skb, enum drop drop) {
  const struct net_device* device = BPF_CORE_READ(skb, dev);
  const struct net* net =
      device ? BPF_CORE_READ(device, nd_net.net) : BPF_CORE_READ(skb, sk, __sk_common.skc_net.net);
  const struct ebb_netns netns = netns_of(net);
  const int on_node = netns.inode == node_net_namespace;
  struct ebb_network* network = on_node ? 0 : bpf_map_lookup_elem(&ebb_networks, &netns);
  // A call within a pod is counted from its socket.
  if ((!network && !any_pod_stops) || (network && BPF_CORE_READ(device, flags) & IFF_LOOPBACK)) return;
  struct packet packet = {};
  if (!read_headers(skb, &packet) || is_loopback(packet.flow.server.words)) return;

  struct ebb_traffic* traffic = 0;
  int refused = drop == NO_SOCKET;
  if (network && BPF_CORE_READ_BITFIELD_PROBED(skb, pkt_type) != PACKET_OTHERHOST) {
    if (refused) note_refused_kubelet(network, &packet);
    traffic = traffic_of_pod(network->pod_uid);
  } else if (on_node || network || !packet.opens) {
    // Another namespace may use the same addresses. Data is safe to take, because its flow must be known.
    traffic = traffic_of_pod(bpf_map_lookup_elem(&ebb_addresses, &packet.flow.server));
    if (traffic) {
      refused = 0;
    } else if (!packet.opens || (on_node && refused)) {
      traffic = traffic_of_node_port(packet.flow.protocol, packet.flow.server_port);
    }
  }
  if (traffic) count_packet(traffic, &packet, refused);
}

// Before Linux 5.17 the tracepoint has no third argument. A packet for a closed port has no socket there too.
static __always_inline enum drop reason_of(const __u64* arguments) {
  if (!bpf_core_enum_value_exists(enum skb_drop_reason, SKB_DROP_REASON_NO_SOCKET)) return NO_SOCKET;
  const __u32 reason = arguments[2];
  if (reason == bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NO_SOCKET)) return NO_SOCKET;
  const int filtered = bpf_core_enum_value_exists(enum skb_drop_reason, SKB_DROP_REASON_NETFILTER_DROP) &&
                       reason == bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NETFILTER_DROP);
  return filtered ? FILTERED : DROPPED_OTHERWISE;
}

// What a network policy drops would not have reached a running pod either.
SEC("tp_btf/kfree_skb")
int ebb_tcp_drop(const __u64* arguments) {
  const enum drop drop = reason_of(arguments);
  if (drop == NO_SOCKET || (any_pod_stops && drop != FILTERED)) note_drop((const void*)arguments[0], drop);
  return 0;
}
