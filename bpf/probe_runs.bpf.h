// Follows the kubelet's connection for each liveness or startup probe, and reports those that fail. A probe
// that is answered in time costs no event.
#pragma once

#include "probes.bpf.h"

// The agent has an entry here for each port whose probe can restart a container.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4096);
  __type(key, struct ebb_probed_key);
  __type(value, struct ebb_probed_port);
} ebb_probed SEC(".maps");

enum { LATE_TIMER_NS = 1000 * 1000 * 1000 };

struct probe_run {
  struct ebb_probed_key key;
  __u64 started_ns;
};

// Holds the probes that are in progress, by the address of the kubelet's socket.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, struct probe_run);
} ebb_probe_runs SEC(".maps");

static __noinline void report_failure(struct ebb_probed_port* probed, __u32 port,
                                      enum ebb_probe_result result, __u64 now) {
  probed->failures++;
  struct ebb_failed_probe* record = (void*)reserve(sizeof(*record), EBB_PROBE_FAILURE, now);
  if (!record) return;
  __builtin_memcpy(record->event.id.pod_uid, probed->pod_uid, EBB_UID_SIZE);
  record->probed = *probed;
  record->port = port;
  record->result = result;
  submit(&record->event, probed->failures > probed->routine_failures ? AWAITED : CAN_WAIT);
}

// Go's HTTP client goes on connecting after its request has timed out, so only the next probe shows that
// failure.
static __always_inline void begin_probe(const struct sock* sock) {
  const __u64 address = (__u64)sock;
  struct probe_run run = {.key.port = remote_port(sock), .started_ns = bpf_ktime_get_boot_ns()};
  __u32 local[4] = {};
  read_local_address(sock, local);
  read_remote_address(sock, run.key.address.words);
  if (is_same_address(local, run.key.address.words)) run.key.address = (struct ebb_address){};
  struct ebb_probed_port* probed = bpf_map_lookup_elem(&ebb_probed, &run.key);
  if (!probed || !current_is_kubelet()) {
    bpf_map_delete_elem(&ebb_probe_runs, &address);
    return;
  }
  bpf_map_update_elem(&ebb_probe_runs, &address, &run, BPF_ANY);
  if (probed->connecting_ns) {
    if (run.started_ns - probed->connecting_ns < probed->timeout_ns - probed->timeout_ns / 16) return;
    report_failure(probed, run.key.port, EBB_PROBE_NOT_CONNECTED, run.started_ns);
  }
  probed->connecting_ns = run.started_ns;
}

// The kubelet starts its timer before it connects. A readiness probe with a shorter time-out is no failure.
static __always_inline enum ebb_probe_result result_of(const struct sock* sock, int old, int state,
                                                       __u64 lasted_ns, __u64 timeout_ns) {
  const struct tcp_sock* tcp = (const void*)sock;
  const int error = BPF_CORE_READ(sock, sk_err);
  const int late = lasted_ns >= timeout_ns / 2;
  if (old == TCP_SYN_SENT) {
    if (error == ECONNREFUSED) return EBB_PROBE_REFUSED;
    return error || late ? EBB_PROBE_NOT_CONNECTED : EBB_PROBE_UNKNOWN;
  }
  if (!BPF_CORE_READ(tcp, data_segs_out)) return EBB_PROBE_CONNECTED;
  const int given_up = state != TCP_CLOSE_WAIT && !error;
  if (BPF_CORE_READ(tcp, data_segs_in))
    return given_up && lasted_ns >= timeout_ns - timeout_ns / 16 ? EBB_PROBE_UNANSWERED : EBB_PROBE_ANSWERED;
  if (!given_up) return EBB_PROBE_CLOSED;
  return late ? EBB_PROBE_UNANSWERED : EBB_PROBE_UNKNOWN;
}

static __noinline void follow_probe(const struct sock* sock, int old, int state) {
  if (state == TCP_SYN_SENT) {
    begin_probe(sock);
    return;
  }
  const __u64 address = (__u64)sock;
  const struct probe_run* found = bpf_map_lookup_elem(&ebb_probe_runs, &address);
  if (!found) return;
  const struct probe_run run = *found;
  if (state != TCP_ESTABLISHED) bpf_map_delete_elem(&ebb_probe_runs, &address);
  struct ebb_probed_port* probed = bpf_map_lookup_elem(&ebb_probed, &run.key);
  const __u64 now = bpf_ktime_get_boot_ns();
  // One that has lasted far beyond its time-out has been counted, or was of an earlier container.
  if (!probed || now - run.started_ns > 2 * probed->timeout_ns + LATE_TIMER_NS) return;
  if (old == TCP_SYN_SENT) probed->connecting_ns = 0;
  if (state == TCP_ESTABLISHED) {
    probed->connected_ns = now;
    return;
  }
  const enum ebb_probe_result result = result_of(sock, old, state, now - run.started_ns, probed->timeout_ns);
  if (result == EBB_PROBE_ANSWERED) probed->answered_ns = now;
  if (result == EBB_PROBE_ANSWERED || result == EBB_PROBE_CONNECTED) {
    probed->failures = 0;
  } else if (result != EBB_PROBE_UNKNOWN) {
    report_failure(probed, run.key.port, result, now);
  }
}
