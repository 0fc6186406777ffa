// Judges whether a connection had a request open when its server closed it. It reads only the socket's
// counters and times, and never a payload.
#pragma once

#include "networks.bpf.h"
#include "sockets.bpf.h"

enum verdict { NOT_STOPPING, IDLE, RECENTLY_USED, UNCLEAR, CUT, RESET };

enum {
  // HTTP/2's PING and WINDOW_UPDATE together, in one TLS record, are this long.
  LONGEST_CONTROL_MESSAGE = 52,
  // A request of an HTTP/1 library is at least this long.
  SHORTEST_REQUEST = 64,
  // A TLS handshake and one request take no more of the client's segments.
  FIRST_EXCHANGE_SEGMENTS = 4,
  ENOUGH_FINISHED = 3,
  ENOUGH_SEGMENTS = 8,
  // A server that sends later than this after its stop signal has waited for its requests.
  FAREWELL_MS = 500,
  TIMER_LAG_MS = 50,
  STREAM_MS = 500,
  STREAM_PAUSE_MS = 2000,
  RECENT_MS = 3000,
  SLOWEST_ANSWER_MS = 30000,
};

// Describes the process that closes a socket.
struct closer {
  __u64 signal_ns;  // of its container, or else the close of the listener, or 0
  int exiting;
};

static __always_inline __s64 millis_in(__s32 jiffies) { return (__s64)jiffies * (jiffy_ns / 1000000); }

static __always_inline __s64 millis_since(__u32 jiffies) {
  return millis_in((__s32)((__u32)bpf_jiffies64() - jiffies));
}

static __always_inline __u32 mean_of(__u64 bytes, __u32 segments) { return segments ? bytes / segments : 0; }

// An acknowledgement, a ping or a goodbye expects no answer. It is short, and shorter than what came before.
static __always_inline int is_control_message(__u32 bytes, __u32 earlier_mean) {
  return bytes > 0 && bytes <= LONGEST_CONTROL_MESSAGE && (__u64)bytes * 5 < (__u64)earlier_mean * 4;
}

static __always_inline int ends_with_control_message(const struct tcp_sock* tcp) {
  const __u32 last = last_segment_bytes(tcp);
  return BPF_CORE_READ(tcp, data_segs_out) &&
         is_control_message(
             last, mean_of(BPF_CORE_READ(tcp, bytes_received) - last, BPF_CORE_READ(tcp, data_segs_in) - 1));
}

// No answer of HTTP/1 is that short, even if it comes in parts.
static __always_inline int sends_control_messages(const struct tcp_sock* tcp) {
  const __u32 sent = BPF_CORE_READ(tcp, data_segs_out);
  const __u32 received = BPF_CORE_READ(tcp, data_segs_in);
  return sent >= ENOUGH_SEGMENTS && mean_of(BPF_CORE_READ(tcp, bytes_sent),
                                            sent < received ? sent : received) <= LONGEST_CONTROL_MESSAGE;
}

// HTTP/2 compresses its headers. A load generator's HTTP/1 requests can be as short, but they have one
// length, and each has an answer.
static __always_inline int receives_short_messages(const struct tcp_sock* tcp) {
  const __u64 bytes = BPF_CORE_READ(tcp, bytes_received);
  const __u32 received = BPF_CORE_READ(tcp, data_segs_in);
  return received > FIRST_EXCHANGE_SEGMENTS && mean_of(bytes, received) < SHORTEST_REQUEST &&
         (bytes % received || received > BPF_CORE_READ(tcp, data_segs_out));
}

// gRPC's servers for Go and C set TCP_USER_TIMEOUT (gRFC A18). Other servers leave it alone by default.
static __always_inline int is_grpc(const struct tcp_sock* tcp) {
  return BPF_CORE_READ(tcp, inet_conn.icsk_user_timeout) != 0;
}

// The server for C, which Python, Ruby and C++ use, also sets TCP_INQ.
static __always_inline int is_grpc_core(const struct tcp_sock* tcp) {
  return is_grpc(tcp) && BPF_CORE_READ_BITFIELD_PROBED(tcp, recvmsg_inq);
}

static __always_inline int has_received_within(const struct tcp_sock* tcp, __s64 millis) {
  return millis_since(BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime)) < millis;
}

static __always_inline __u64 millis_since_signal(const struct closer* closer) {
  return (bpf_ktime_get_boot_ns() - closer->signal_ns) / 1000000;
}

// Returns how long after the stop signal the server last sent data, which is negative if that came first.
static __always_inline __s64 sent_after_signal_ms(const struct tcp_sock* tcp, const struct closer* closer) {
  if (!closer->signal_ns) return -1;
  return (__s64)millis_since_signal(closer) - millis_since(BPF_CORE_READ(tcp, lsndtime));
}

// The server went on answering, and then closed the connection itself. But a close at a whole second after
// the signal is most likely the server's own timeout.
static __always_inline int has_drained(const struct tcp_sock* tcp, const struct closer* closer) {
  return !closer->exiting && sent_after_signal_ms(tcp, closer) >= FAREWELL_MS &&
         millis_since_signal(closer) % 1000 >= TIMER_LAG_MS;
}

// If a connection carries several calls at once, the last message says nothing about the others.
static __always_inline int may_have_open_calls(const struct tcp_sock* tcp, const struct closer* closer) {
  if (has_drained(tcp, closer)) return 0;
  if (is_grpc(tcp)) return has_received_within(tcp, SLOWEST_ANSWER_MS);
  return has_received_within(tcp, RECENT_MS) && (sends_control_messages(tcp) || receives_short_messages(tcp));
}

// The answer began at once, which is what pingpong records, or it has many parts. It went on for a while.
static __always_inline int is_stream(const struct tcp_sock* tcp) {
  return millis_in(send_after_receive(tcp)) >= STREAM_MS &&
         (BPF_CORE_READ(tcp, inet_conn.icsk_ack.pingpong) ||
          BPF_CORE_READ(tcp, data_segs_out) > 4 * (__u64)BPF_CORE_READ(tcp, data_segs_in));
}

// A TLS session ticket or the first part of a download looks like an answer. It is none if every client that
// finished and closed its own connection had got more.
static __always_inline int lacks_first_answer(const struct tcp_sock* tcp, const struct ebb_port* port) {
  return BPF_CORE_READ(tcp, data_segs_in) <= FIRST_EXCHANGE_SEGMENTS && port->finished >= ENOUGH_FINISHED &&
         BPF_CORE_READ(tcp, data_segs_out) < port->fewest_answers &&
         millis_since(BPF_CORE_READ(tcp, lsndtime)) < SLOWEST_ANSWER_MS;
}

// A close with unread data goes straight to TCP_CLOSE, and so does a connection in a closing listener's
// queue.
static __noinline enum verdict judge_close(const struct sock* sock, int state, const struct ebb_port* port,
                                           const struct closer* closer) {
  const struct tcp_sock* tcp = (const void*)sock;
  if (state == TCP_CLOSE && !BPF_CORE_READ(sock, sk_socket)) return RESET;
  if (BPF_CORE_READ(tcp, data_segs_in) == 0) return IDLE;
  const int unread = state == TCP_CLOSE && BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq);
  const __s64 sent_ms = sent_after_signal_ms(tcp, closer);
  if (unread || is_unanswered(tcp)) {
    if (!ends_with_control_message(tcp)) return unread ? RESET : CUT;
    // The client has answered the server's goodbye, or else the protocol has several streams.
    return sent_ms >= 0 && !closer->exiting && !may_have_open_calls(tcp, closer) ? IDLE : UNCLEAR;
  }
  const int abrupt = closer->exiting && sent_ms < FAREWELL_MS;
  if (is_stream(tcp) && (closer->exiting || sent_ms < 0)) {
    const int flowing = millis_since(BPF_CORE_READ(tcp, lsndtime)) < STREAM_PAUSE_MS;
    if (flowing) return abrupt ? CUT : UNCLEAR;
  }
  if (abrupt && lacks_first_answer(tcp, port)) return CUT;
  if (may_have_open_calls(tcp, closer)) return UNCLEAR;
  return has_received_within(tcp, RECENT_MS) ? RECENTLY_USED : IDLE;
}

// A client that closes first has normally finished. But gRPC for C cancels its calls with a message, and a
// near client can close on that before the server does.
static __always_inline enum verdict judge_client_close(const struct tcp_sock* tcp,
                                                       const struct ebb_port* port) {
  if (!port->closed_ns || !is_grpc_core(tcp)) return NOT_STOPPING;
  const struct closer closer = {port->closed_ns};
  return may_have_open_calls(tcp, &closer) ? UNCLEAR : NOT_STOPPING;
}
