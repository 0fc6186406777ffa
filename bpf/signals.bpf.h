// Traces the signals that are sent to a pod's processes, the fate of each signal, and OOM kills.
#pragma once

#include "ebb/bpf/limits.h"
#include "ebb/bpf/runtime_name.h"
#include "listeners.bpf.h"
#include "memory.bpf.h"

// These signals are skipped. They are not used to stop containers, and they are nearly all the signals that a
// machine sends.
#define ROUTINE_SIGNALS                                                                   \
  (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGALRM) | \
   SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGSTOP))

enum { OOM_MARK_WITHIN_NS = 10 * 1000 * 1000 };

// Describes the last SIGKILL that the kernel itself sent to a pod from this CPU.
struct kernel_kill {
  __u64 time_ns;
  __u64 sender;
  __u64 owner;
  struct ebb_process victim;
  enum ebb_role role;
  struct ebb_memory memory;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct kernel_kill);
} ebb_last_kill SEC(".maps");

// Counts the signals that a container's processes have sent to each other since its stop signal. The key is
// the time of that signal.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 512);
  __type(key, __u64);
  __type(value, __u32);
} ebb_forwards SEC(".maps");

static __always_inline int within_forward_limit(const struct ebb_cgroup* owner) {
  const __u64 key = owner->stop_ns;
  __u32* count = bpf_map_lookup_elem(&ebb_forwards, &key);
  if (count) return ++*count <= EBB_MAX_FORWARDS || verbose;
  const __u32 one = 1;
  insert(&ebb_forwards, &key, &one);
  return 1;
}

// `info` is not always a pointer. The value 0 means "from the current process" (kill(2) passes it on Linux
// 7.3), and 1 means "from the kernel". Some verifiers assume that `info` cannot be 0 and would remove a test
// for it. So a helper copies it, and the verifier treats the copy as a plain number.
static __always_inline int sent_by_process(const struct kernel_siginfo* info) {
  const struct kernel_siginfo* address = 0;
  bpf_probe_read_kernel(&address, sizeof(void*), &info);
  if ((unsigned long)address <= 1) return !address;
  const int code = BPF_CORE_READ(address, si_code);
  return code == SI_USER || code == SI_QUEUE;
}

static __always_inline enum ebb_fate fate_of(struct task_struct* task, __u32 signal, int result,
                                             enum ebb_disposition disposition) {
  if (result == TRACE_SIGNAL_IGNORED) {
    return task->signal->flags & SIGNAL_GROUP_EXIT ? EBB_TOO_LATE : EBB_IGNORED;
  }
  if (task->signal->live.counter == 0) return EBB_TOO_LATE;
  if (signal == SIGKILL) return EBB_FATAL;
  // A thread in sigwait has unblocked the signals that it waits for, and its original mask is in
  // real_blocked.
  if (disposition == EBB_HANDLER || task->real_blocked.sig[0] & SIGNAL_BIT(signal)) return EBB_HANDLED;
  return task->blocked.sig[0] & SIGNAL_BIT(signal) ? EBB_BLOCKED : EBB_FATAL;
}

// The runtime's signal replaces that of any other sender, and never the reverse. Otherwise a repeated signal
// changes nothing, and a different signal means that the previous one was a reload, not a stop.
static __noinline int replaces_stop(const struct ebb_cgroup* owner, const struct ebb_signal* signal) {
  const int from_runtime = ebb_is_runtime(signal->sender.comm);
  if (from_runtime != ebb_is_runtime(owner->stop.sender.comm)) return from_runtime;
  return owner->stop.number != signal->number;
}

// Saves the stop signal, forward or kill in the cgroup's map entry, in case the event is lost. Returns
// whether the entry changed. Such an event is exempt from the rate limit.
static __always_inline int remember(struct ebb_cgroup* owner, enum ebb_event_kind kind, __u64 now,
                                    const struct ebb_process* target, enum ebb_role role,
                                    const struct ebb_signal* signal) {
  if (kind == EBB_FORWARD) {
    if (owner->forwarded_ns || target->pid == signal->sender.pid) return 0;
    owner->forwarded_ns = now;
    return 1;
  }
  if (role == EBB_DESCENDANT || signal->fate == EBB_TOO_LATE) return 0;
  if (kind == EBB_KILL) {
    // The runtime also kills probes that time out.
    if (owner->killed_ns || (role != EBB_INIT && target->pid != owner->main.pid)) return 0;
    owner->killed_ns = now;
  } else {
    if (!replaces_stop(owner, signal) || (owner->main_role == EBB_INIT && role != EBB_INIT)) return 0;
    owner->stop_ns = now;
    owner->stop = *signal;
    owner->forwarded_ns = 0;
  }
  owner->main = *target;
  owner->main_role = role;
  return 1;
}

// The task has been woken, but cannot leave its system call before this program returns.
static __noinline void report_interrupt(struct task_struct* task, struct ebb_cgroup* owner,
                                        enum ebb_role role, __u64 now) {
  struct ebb_interrupt* record = (void*)reserve_for(owner, sizeof(*record), EBB_INTERRUPT, now);
  if (!record) return;
  describe(&record->event.process, task);
  record->event.role = role;
  __builtin_memset(&record->parent, 0, sizeof(record->parent));
  describe(&record->parent, task->real_parent);
  record->holds_message = holds_message(task);
  // A kernel for one CPU keeps no average.
  record->runnable = bpf_core_field_exists(task->se.avg) ? BPF_CORE_READ(task, se.avg.runnable_avg) : 1024;
  __builtin_memset(&record->call, 0, sizeof(record->call));
  record->call.number = -1;
  read_call(&record->call, task);
  read_first_argument(&record->call, task);
  submit(&record->event, CAN_WAIT);
}

// The exit of PID 1 also kills the rest of its PID namespace. Any other sender may be the OOM killer, whose
// victim closes its sockets before ebb_oom could start to count them.
static __noinline void note_kernel_kill(struct task_struct* task, const struct ebb_cgroup* owner,
                                        const struct ebb_process* target, enum ebb_role role, __u64 now) {
  const struct task_struct* sender = (void*)bpf_get_current_task();
  struct kernel_kill* kill = only_value(&ebb_last_kill);
  if (!kill) return;
  *kill = (struct kernel_kill){now, bpf_get_current_pid_tgid(), owner->owner, *target, role};
  read_memory(&kill->memory, task, owner->owner);
  if (trace_restarts && !(BPF_CORE_READ(sender, flags) & PF_EXITING)) note_stop_signal(task, owner, now);
}

// Returns whether the signal kills the task, or comes from a process other than the task and its parent.
static __always_inline int interrupts(const struct task_struct* task, enum ebb_event_kind kind, __u32 fate) {
  const __u32 sender = bpf_get_current_pid_tgid() >> 32;
  if (kind == EBB_KILL) return 0;
  return fate == EBB_FATAL ||
         (kind == EBB_FORWARD && sender != (__u32)task->tgid && sender != (__u32)task->real_parent->tgid);
}

SEC("tp_btf/signal_generate")
int BPF_PROG(ebb_signal, int number, struct kernel_siginfo* info, struct task_struct* task, int group,
             int result) {
  if (SIGNAL_BIT(number) & ROUTINE_SIGNALS) return 0;
  struct ebb_cgroup* owner = owner_of(task);
  if (!owner) return 0;

  const int from_process = sent_by_process(info);
  const int from_inside = same_pod(owner, owner_by_id(current_cgroup_id()));
  const int to_self = bpf_get_current_pid_tgid() >> 32 == (__u32)task->tgid;
  enum ebb_event_kind kind = from_inside ? EBB_FORWARD : EBB_SIGNAL;
  if (number == SIGKILL) {
    kind = EBB_KILL;
    if (from_inside && from_process && !verbose) return 0;
  } else if (to_self) {
    // The built-in handler of Node.js raises the stop signal again to exit, and PID 1 discards that.
    if (number != owner->stop.number || disposition_of(task, number) != EBB_DEFAULT_ACTION) return 0;
  } else if (!from_process) {
    return 0;
  }
  if (kind == EBB_FORWARD && (!owner->stop_ns || !within_forward_limit(owner))) return 0;

  const __u64 now = bpf_ktime_get_boot_ns();
  const enum ebb_role role = role_of(task, owner);
  struct ebb_process target = {};
  describe(&target, task);
  if (kind == EBB_KILL && !from_process) {
    note_kernel_kill(task, owner, &target, role, now);
    // A kernel SIGKILL from inside the pod comes from the OOM killer, which ebb_oom reports, or from the exit
    // of PID 1, which kills the rest of its PID namespace.
    if (from_inside && !verbose) return 0;
  }

  struct ebb_signal signal = {.number = number, .disposition = disposition_of(task, number)};
  signal.fate = fate_of(task, number, result, signal.disposition);
  describe(&signal.sender, (const void*)bpf_get_current_task());
  if (kind != EBB_KILL) describe_live_child(&signal.child, task);

  const int urgent = remember(owner, kind, now, &target, role, &signal);
  if (urgent && kind == EBB_SIGNAL) note_stop_signal(task, owner, now);
  if (kind != EBB_KILL) scan_sockets(task, owner, SIGNALLED);
  if (!urgent && !within_budget(owner, now)) return 0;
  struct ebb_event* event = reserve_for(owner, sizeof(*event), kind, now);
  if (!event) return 0;
  event->process = target;
  event->role = role;
  event->signal = signal;
  submit(event, urgent ? AWAITED : CAN_WAIT);

  if (owner->stop_ns && interrupts(task, kind, signal.fate)) report_interrupt(task, owner, role, now);
  return 0;
}

// The OOM killer sends SIGKILL and then marks its victim, under one lock. This program matches the mark with
// that SIGKILL, so it does not need the tracepoint's arguments, whose types differ even between kernels of
// one version. The match also skips tasks that are marked only because they were already exiting.
SEC("tp_btf/mark_victim")
int BPF_PROG(ebb_oom) {
  struct kernel_kill* kill = only_value(&ebb_last_kill);
  const __u64 now = bpf_ktime_get_boot_ns();
  if (!kill || kill->sender != bpf_get_current_pid_tgid() || now - kill->time_ns > OOM_MARK_WITHIN_NS)
    return 0;
  kill->sender = 0;
  struct ebb_cgroup* owner = bpf_map_lookup_elem(&ebb_cgroups, &kill->owner);
  if (!owner) return 0;
  owner->oom_killed_ns = kill->time_ns;
  if (!within_budget(owner, now)) return 0;
  struct ebb_oom_kill* record = (void*)reserve_for(owner, sizeof(*record), EBB_OOM_KILL, kill->time_ns);
  if (!record) return 0;
  record->event.process = kill->victim;
  record->event.role = kill->role;
  record->memory = kill->memory;
  submit(&record->event, CAN_WAIT);
  return 0;
}
