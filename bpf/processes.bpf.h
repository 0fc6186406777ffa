// Traces the processes that the container runtime starts in a container, and process exits.
#pragma once

#include "ebb/bpf/fingerprint.h"
#include "ebb/bpf/limits.h"
#include "listeners.bpf.h"
#include "plugins.bpf.h"

static __always_inline __u32 fingerprint_arguments(struct task_struct* task) {
  char tail[EBB_FINGERPRINT_BYTES] = {};
  __u64 size = task->mm->arg_end - task->mm->arg_start;
  if (size > sizeof(tail)) size = sizeof(tail);
  bpf_probe_read_user(tail, size, (const void*)task->mm->arg_end - size);
  return ebb_fingerprint(tail);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(ebb_exec, struct task_struct* task, int old_pid, struct linux_binprm* program) {
  struct ebb_cgroup* owner = owner_of(task);
  if (!owner) {
    note_plugin_start(task, program);
    return 0;
  }
  const enum ebb_role role = role_of(task, owner);
  if (role == EBB_DESCENDANT) return 0;
  note_network(task, owner);
  if (role == EBB_INIT) note_container_start(owner);
  const __u64 now = bpf_ktime_get_boot_ns();
  if (!within_budget(owner, now)) return 0;
  struct ebb_event* event = reserve_for(owner, sizeof(*event), EBB_EXEC, now);
  if (!event) return 0;
  describe(&event->process, task);
  event->role = role;
  event->fingerprint = fingerprint_arguments(task);
  submit(event, CAN_WAIT);
  return 0;
}

// Returns whether a server crashed or was killed after its container's stop signal. A helper such as `sleep`
// has neither a handler nor a listener, and loses nothing when it is killed.
static __always_inline int is_harmed(struct task_struct* task, const struct ebb_cgroup* owner, __u32 status) {
  const int signal = (int)(status & 0x7f);
  if (!owner->stop_ns || owner->killed_ns || (signal != SIGKILL && !ebb_is_fault(signal))) return 0;
  // The OOM killer's victim has a cause of its own.
  if (signal == SIGKILL && owner->oom_killed_ns > owner->stop_ns) return 0;
  if (disposition_of(task, owner->stop.number) == EBB_HANDLER) return 1;
  return listens_for_clients(task, owner);
}

// A worker that handles the stop signal by giving up its task exits with an error at once.
static __always_inline int gives_up(const struct ebb_cgroup* owner, __u32 status) {
  const int signal = (int)(status & 0x7f);
  return status && signal != SIGKILL && !ebb_is_fault(signal) && owner->forwarded_ns &&
         bpf_ktime_get_boot_ns() - owner->forwarded_ns < EBB_GIVES_UP_WITHIN_MS * 1000000ULL;
}

struct exited_process {
  __u64 started_ns;
  __u64 tgid;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 64);
  __type(key, struct exited_process);
  __type(value, __u8);
} ebb_exited SEC(".maps");

// A thread counts itself out of `live` some time before the tracepoint, so several can see that none is left.
// Linux 5.10 has no compare-and-swap for BPF, so an insertion chooses one of them.
static __always_inline int is_first_to_report(struct task_struct* task) {
  const struct exited_process key = {task->group_leader->start_boottime, task->tgid};
  const __u8 reported = 1;
  return insert(&ebb_exited, &key, &reported) != -EEXIST;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(ebb_exit, struct task_struct* task) {
  // The tracepoint fires for each thread, and the thread group leader is not always the last to exit.
  if (task->signal->live.counter != 0) return 0;
  const __u32 status =
      task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code : task->exit_code;
  struct ebb_cgroup* owner = owner_of(task);
  if (!owner) {
    note_plugin_exit(task, status);
    return 0;
  }
  const enum ebb_role role = role_of(task, owner);
  scan_sockets(task, owner, status & 0x7f ? KILLED : EXITING);
  if (role == EBB_DESCENDANT && !verbose && !gives_up(owner, status) && !is_harmed(task, owner, status))
    return 0;
  if (!is_first_to_report(task)) return 0;

  const __u64 now = bpf_ktime_get_boot_ns();
  struct ebb_process process = {};
  describe(&process, task);
  if (role == EBB_INIT || process.pid == owner->main.pid) {
    if (owner->exited_ns) return 0;  // a container exits once
    owner->exited_ns = now;
    owner->exit_status = status;
    owner->main = process;
    owner->main_role = role;
    note_container_exit(owner);
  } else if (!within_budget(owner, now)) {
    return 0;
  }
  struct ebb_event* event = reserve_for(owner, sizeof(*event), EBB_EXIT, now);
  if (!event) return 0;
  event->process = process;
  event->role = role;
  event->exit_status = status;
  submit(event, CAN_WAIT);
  return 0;
}
