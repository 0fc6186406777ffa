// Reads the state of a socket: who opened it, its ports, and when it last carried data. It reads no
// payload.
#pragma once

#include <bpf/bpf_endian.h>

#include "maps.bpf.h"

// Returns null unless the file is a socket.
static __always_inline const struct sock* socket_of(const struct file* file) {
  if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK) return 0;
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  return BPF_CORE_READ(socket, sk);
}

// Returns 0 unless it is an IPv4 or IPv6 socket of that type.
static __always_inline int ip_protocol_of(const struct sock* sock, int type) {
  const int family = BPF_CORE_READ(sock, __sk_common.skc_family);
  const int fits = (family == AF_INET || family == AF_INET6) && BPF_CORE_READ(sock, sk_type) == type;
  return fits ? BPF_CORE_READ(sock, sk_protocol) : 0;
}

// Returns null unless the file is a TCP socket. For MPTCP it returns the first subflow, which is one.
static __always_inline const struct sock* tcp_socket_of(const struct file* file) {
  const struct sock* sock = socket_of(file);
  const int protocol = sock ? ip_protocol_of(sock, SOCK_STREAM) : 0;
  if (protocol == IPPROTO_MPTCP && bpf_core_type_exists(struct mptcp_sock))
    return BPF_CORE_READ((const struct mptcp_sock*)sock, first);
  return protocol == IPPROTO_TCP ? sock : 0;
}

// An accepted socket is a copy of its listener, and keeps the listener's backlog limit after that has closed.
static __always_inline int was_accepted(const struct sock* sock) {
  return BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
}

// A closing socket has given up its port in skc_num before the tracepoint runs.
static __always_inline __u32 local_port(const struct sock* sock) {
  return bpf_ntohs(BPF_CORE_READ((const struct inet_sock*)sock, inet_sport));
}

static __always_inline __u32 remote_port(const struct sock* sock) {
  return bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
}

// `address` must be zeroed. It gets the form of an ebb_address.
static __always_inline void read_remote_address(const struct sock* sock, __u32 address[4]) {
  if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET) {
    address[2] = bpf_htonl(0xffff);
    address[3] = BPF_CORE_READ(sock, __sk_common.skc_daddr);
  } else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
    bpf_core_read(address, 4 * sizeof(__u32), &sock->__sk_common.skc_v6_daddr);
  }
}

static __always_inline void read_local_address(const struct sock* sock, __u32 address[4]) {
  if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET) {
    address[2] = bpf_htonl(0xffff);
    address[3] = BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr);
  } else if (bpf_core_field_exists(sock->__sk_common.skc_v6_rcv_saddr)) {
    bpf_core_read(address, 4 * sizeof(__u32), &sock->__sk_common.skc_v6_rcv_saddr);
  }
}

static __always_inline int is_same_address(const __u32 a[4], const __u32 b[4]) {
  return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]));
}

static __always_inline int is_loopback(const __u32 address[4]) {
  if (address[0] || address[1]) return 0;
  return address[2] ? bpf_ntohl(address[3]) >> 24 == 127 : address[3] == bpf_htonl(1);
}

// Returns how many jiffies the last send came after the last receive. It is negative if the send came first.
static __always_inline __s32 send_after_receive(const struct tcp_sock* tcp) {
  return BPF_CORE_READ(tcp, lsndtime) - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime);
}

// Returns how much data the peer's latest segment had. snd_wl1 is that segment's sequence number.
static __always_inline __u32 last_segment_bytes(const struct tcp_sock* tcp) {
  return BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, snd_wl1);
}

// Returns whether the peer was the last to send. Within one jiffy, only the order of the bytes shows that:
// its latest segment has data, and acknowledges all that this end has written.
static __always_inline int is_unanswered(const struct tcp_sock* tcp) {
  const __u32 written = BPF_CORE_READ(tcp, write_seq);
  if (BPF_CORE_READ(tcp, data_segs_in) == 0 || written != BPF_CORE_READ(tcp, snd_nxt)) return 0;
  if (BPF_CORE_READ(tcp, data_segs_out) == 0 || send_after_receive(tcp) < 0) return 1;
  return send_after_receive(tcp) == 0 && written == BPF_CORE_READ(tcp, snd_una) &&
         last_segment_bytes(tcp) > 0;
}

static __always_inline int awaits_answer(const struct tcp_sock* tcp) {
  if (BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_una)) return 1;
  const __u32 sent = BPF_CORE_READ(tcp, data_segs_out);
  const __u32 received = BPF_CORE_READ(tcp, data_segs_in);
  // A stream of logs or metrics expects no answer.
  if (sent == 0 || sent > 4 * (__u64)received + 8) return 0;
  return received == 0 || send_after_receive(tcp) > 0;
}

static __always_inline enum ebb_socket_kind kind_of(const struct sock* sock) {
  const int state = BPF_CORE_READ(sock, __sk_common.skc_state);
  if (state == TCP_LISTEN) return EBB_LISTENING;
  if (state == TCP_SYN_SENT) return EBB_CONNECTING;
  if (state == TCP_CLOSE_WAIT && was_accepted(sock)) return EBB_INBOUND;
  if (state != TCP_ESTABLISHED) return EBB_NO_SOCKET;
  if (was_accepted(sock)) return EBB_INBOUND;
  return awaits_answer((const void*)sock) ? EBB_UNANSWERED : EBB_OUTBOUND;
}

// A client's socket is connected, or has a port that the kernel chose.
static __always_inline int is_udp_server(const struct sock* sock) {
  return (BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) & SOCK_BINDPORT_LOCK) && !remote_port(sock);
}

static __always_inline int is_unix_stream(const struct sock* sock) {
  return bpf_core_type_exists(struct unix_sock) && BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX &&
         BPF_CORE_READ(sock, sk_type) == SOCK_STREAM;
}

// An accepted socket has its listener's address. Neither end of a socketpair has one.
static __always_inline enum ebb_socket_kind kind_of_unix(const struct sock* sock) {
  const struct unix_sock* own = (const void*)sock;
  if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN) return EBB_LISTENING;
  if (BPF_CORE_READ(own, addr)) return EBB_INBOUND;
  const struct unix_sock* peer = (const void*)BPF_CORE_READ(own, peer);
  return BPF_CORE_READ(peer, addr) ? EBB_OUTBOUND : EBB_NO_SOCKET;
}

static __always_inline void describe_tcp(struct ebb_sockets* out, const struct sock* sock) {
  const struct tcp_sock* tcp = (const void*)sock;
  out->kind = kind_of(sock);
  out->unanswered = out->kind == EBB_INBOUND &&
                    BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_ESTABLISHED &&
                    (is_unanswered(tcp) || BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_nxt));
  const __u32 queued = BPF_CORE_READ(sock, sk_ack_backlog);
  if (out->kind == EBB_LISTENING && queued > BPF_CORE_READ(sock, sk_max_ack_backlog))
    out->unanswered = queued;
  const __s32 later = send_after_receive(tcp);
  out->idle_jiffies = (__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, lsndtime) + (later < 0 ? later : 0);
}

// `out` must be zeroed, and stays so if the file is no socket of a known kind.
static __noinline void describe_socket(struct ebb_sockets* out, const struct file* file) {
  const struct sock* sock = tcp_socket_of(file);
  if (sock) {
    describe_tcp(out, sock);
  } else {
    sock = socket_of(file);
    if (!sock) return;
    if (is_unix_stream(sock)) {
      out->kind = kind_of_unix(sock);
      out->count = out->kind != EBB_NO_SOCKET;
      return;
    }
    if (ip_protocol_of(sock, SOCK_DGRAM) != IPPROTO_UDP || (!is_udp_server(sock) && !remote_port(sock)))
      return;
    out->kind = remote_port(sock) ? EBB_OUTBOUND : EBB_DATAGRAM;
  }
  out->count = 1;
  if (out->kind == EBB_LISTENING || out->kind == EBB_INBOUND || out->kind == EBB_DATAGRAM) {
    out->port = local_port(sock);
  } else {
    out->port = remote_port(sock);
    read_remote_address(sock, out->address);
  }
}
