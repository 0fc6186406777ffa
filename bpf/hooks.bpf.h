// Counts the connections that a preStop hook opens, which show a hook that polls.
#pragma once

#include "networks.bpf.h"
#include "sockets.bpf.h"
#include "tasks.bpf.h"

enum { MAX_HOOK_DEPTH = 4 };

// The kubelet can start a hook this long before the agent sees the deletion.
#define HOOK_LEAD_NS (2ULL * 1000 * 1000 * 1000)

// Returns the ancestor that the runtime started, whose parent is outside the pod's PID namespace, or null.
static __always_inline const struct task_struct* entry_of(const struct task_struct* task) {
  for (int i = 0; i < MAX_HOOK_DEPTH; i++) {
    const struct task_struct* parent = BPF_CORE_READ(task, real_parent);
    if (BPF_CORE_READ(parent, thread_pid, level) < BPF_CORE_READ(task, thread_pid, level))
      return BPF_CORE_READ(task, group_leader);
    task = parent;
  }
  return 0;
}

static __noinline void note_hook_call(const struct sock* sock) {
  const struct ebb_cgroup* owner = owner_by_id(current_cgroup_id());
  struct ebb_traffic* traffic = owner && !owner->stop_ns ? traffic_of_pod(owner->id.pod_uid) : 0;
  const struct task_struct* entry = traffic ? entry_of((const void*)bpf_get_current_task()) : 0;
  if (!entry || !traffic || BPF_CORE_READ(entry, start_boottime) + HOOK_LEAD_NS < traffic->since_ns) return;
  struct ebb_hook_calls* calls = &traffic->hook_calls;
  const __u32 pid = node_tid(entry);
  // Each run of a probe is another process, and must not displace a hook that has called twice.
  if (calls->pid != pid && calls->count > 1) return;
  const __u32 earlier = calls->pid == pid ? calls->count : 0;
  *calls = (struct ebb_hook_calls){pid, earlier + 1, .port = remote_port(sock)};
  read_remote_address(sock, calls->address.words);
}
