// Reads the current state of pods' threads on demand. It takes none of their locks, so a hung task cannot
// block the reader.
#pragma once

#include "tasks.bpf.h"
#include "waits.bpf.h"

// Holds the pods to inspect. If `census` is set, the iterator lists the entry processes of every pod instead.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 512);
  __type(key, struct ebb_pod_uid);
  __type(value, __u8);
} ebb_overdue SEC(".maps");

int census;
struct ebb_thread sample;
__u64 frames[EBB_STACK_DEPTH];

enum { SIGNALS = 64, ACTION_WORDS = 4 * SIGNALS };
__u64 actions[ACTION_WORDS];  // a copy of the process's table of signal actions

static __always_inline __u32 state_bits_of(struct task_struct* task) {
  return bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state)
                                              : BPF_CORE_READ((struct task_struct___old*)task, state);
}

static __always_inline int is_held(struct task_struct* task) {
  const __u32 state = state_bits_of(task);
  return state != TASK_RUNNING && !(state & (TASK_INTERRUPTIBLE | TASK_NOLOAD));
}

static __always_inline enum ebb_thread_state state_of(struct task_struct* task) {
  if (task->exit_state) return EBB_ZOMBIE;
  const __u32 state = state_bits_of(task);
  if (state == TASK_RUNNING) return EBB_RUNNING;
  return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ? EBB_UNINTERRUPTIBLE
                                                                                : EBB_SLEEPING;
}

// This function is global and not inlined, so that the verifier checks it once and not for each of 64
// signals.
__noinline __u64 ebb_has_disposition(__u32 bit, enum ebb_disposition disposition) {
  const __u32 offset = bit * bpf_core_type_size(struct k_sigaction) +
                       bpf_core_field_offset(((struct k_sigaction*)0)->sa.sa_handler);
  return disposition_for(actions[offset / sizeof(__u64) % ACTION_WORDS]) == disposition;
}

static __always_inline void read_dispositions(struct ebb_thread* thread, struct task_struct* task) {
  const struct sighand_struct* table = BPF_CORE_READ(task, sighand);
  const __u32 size = bpf_core_field_size(table->action);
  if (size > sizeof(actions) || bpf_probe_read_kernel(actions, size, &table->action[0])) return;
  for (__u32 bit = 0; bit < SIGNALS; bit++) {
    thread->caught |= ebb_has_disposition(bit, EBB_HANDLER) << bit;
    thread->ignored |= ebb_has_disposition(bit, EBB_IGNORE_ACTION) << bit;
  }
}

static __always_inline __u32 pid_namespace_of(struct task_struct* task) {
  const struct upid* upid = innermost_upid(task);
  return BPF_CORE_READ(upid, ns, ns.inum);
}

// A stack is slow to unwind, and helps a diagnosis only if the thread may be stuck.
static __always_inline int may_be_stuck(const struct ebb_thread* thread) {
  return thread->state == EBB_UNINTERRUPTIBLE || thread->exiting || thread->pending & SIGNAL_BIT(SIGKILL);
}

static __always_inline void read_wait(struct task_struct* task) {
  sample.cpu_ns = task->se.sum_exec_runtime;
  if (task->pid == task->tgid) {
    sample.cpu_ns += task->signal->sum_sched_runtime;
    sample.has_descriptors = 1;
    read_descriptors(task);
  }
  if (sample.state == EBB_RUNNING) return;
  read_call(&sample.call, task);
  read_first_argument(&sample.call, task);
  sample.has_lookup = read_lookup(task);
  if (!may_be_stuck(&sample)) return;
  const long size = bpf_get_task_stack(task, frames, sizeof(frames), 0);
  if (size > 0) sample.frames = size / sizeof(__u64);
}

// The kernel names the functions itself, because kptr_restrict can hide the addresses in /proc/kallsyms.
static __always_inline void write_frames(struct seq_file* out) {
  static const char format[] = "%pB\n";
  for (__u32 i = 0; below_both(i, EBB_STACK_DEPTH, sample.frames); i++) {
    const __u64 address = frames[i];
    bpf_seq_printf(out, format, sizeof(format), &address, sizeof(address));
  }
  bpf_seq_write(out, &format[sizeof(format) - 1], 1);
}

SEC("iter/task")
int ebb_threads(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  const int leader = task->pid == task->tgid;
  if (census && !leader) return 0;
  const struct ebb_cgroup* owner = owner_of(task);
  const int inspected = owner && (census || bpf_map_lookup_elem(&ebb_overdue, owner->id.pod_uid));
  const int held = is_held(task);
  // The node's daemons can be in any cgroup. Their other threads matter only if they are held.
  const int on_node = !census && task->mm && (leader || held) && pid_namespace_of(task) == node_pid_namespace;
  // An unreaped task outside any pod keeps its PID namespace from ending.
  if (!inspected && !on_node && (census || owner || !task->exit_state)) return 0;

  __builtin_memset(&sample, 0, sizeof(sample));
  sample.call.number = -1;
  sample.on_node = on_node;
  sample.held = held;
  if (owner && inspected) {
    sample.id = owner->id;
    sample.role = role_of(task, owner);
  }
  if (census && sample.role == EBB_DESCENDANT) return 0;

  if (owner && census) note_network(task, owner);
  describe(&sample.process, task);
  describe(&sample.parent, task->real_parent);
  sample.tid = node_tid(task);
  sample.pid_namespace = pid_namespace_of(task);
  sample.state = state_of(task);
  sample.exiting = task->flags & PF_EXITING;
  sample.started_ns = task->group_leader->start_boottime;
  sample.created_ns = task->start_boottime;
  sample.switches = task->nvcsw + task->nivcsw;
  sample.pending = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];
  sample.blocked = task->blocked.sig[0] | task->real_blocked.sig[0];
  if (leader && sample.role != EBB_DESCENDANT) {
    read_dispositions(&sample, task);
    describe_live_child(&sample.child, task);
  }
  if (inspected && !census && sample.state != EBB_ZOMBIE) read_wait(task);

  struct seq_file* out = context->meta->seq;
  bpf_seq_write(out, &sample, sizeof(sample));
  if (sample.has_descriptors) bpf_seq_write(out, &descriptors, sizeof(descriptors));
  if (sample.has_lookup) bpf_seq_write(out, &lookup, sizeof(lookup));
  if (sample.frames) write_frames(out);
  return 0;
}
