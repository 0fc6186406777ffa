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

static __always_inline enum ebb_thread_state state_of(struct task_struct* task) {
  if (task->exit_state) return EBB_ZOMBIE;
  const __u32 state = bpf_core_field_exists(task->__state)
                          ? BPF_CORE_READ(task, __state)
                          : BPF_CORE_READ((struct task_struct___old*)task, state);
  if (state == TASK_RUNNING) return EBB_RUNNING;
  return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ? EBB_UNINTERRUPTIBLE
                                                                                : EBB_SLEEPING;
}

// This function is global and not inlined, so that the verifier checks it once and not for each of 64
// signals.
__noinline __u64 ebb_has_disposition(__u64 task, __u32 signal, enum ebb_disposition disposition) {
  return disposition_of((const void*)task, signal) == disposition;
}

static __always_inline void read_dispositions(struct ebb_thread* thread, struct task_struct* task) {
  const __u64 leader = (__u64)BPF_CORE_READ(task, group_leader);
  for (__u32 bit = 0; bit < 64; bit++) {
    thread->caught |= ebb_has_disposition(leader, bit + 1, EBB_HANDLER) << bit;
    thread->ignored |= ebb_has_disposition(leader, bit + 1, EBB_IGNORE_ACTION) << bit;
  }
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
  const struct ebb_cgroup* owner = owner_of(task);
  // Unreaped tasks outside any pod are listed too, because such a task keeps its PID namespace from ending.
  if (!owner && (census || !task->exit_state)) return 0;
  if (owner && !census && !bpf_map_lookup_elem(&ebb_overdue, owner->id.pod_uid)) return 0;

  __builtin_memset(&sample, 0, sizeof(sample));
  sample.call.number = -1;
  if (owner) {
    sample.id = owner->id;
    sample.role = role_of(task, owner);
  }
  const int leader = task->pid == task->tgid;
  if (census && (sample.role == EBB_DESCENDANT || !leader)) return 0;

  if (owner && census) note_network(task, owner);
  describe(&sample.process, task);
  describe(&sample.parent, task->real_parent);
  const struct upid* upid = innermost_upid(task);
  sample.tid = node_tid(task);
  sample.pid_namespace = BPF_CORE_READ(upid, ns, ns.inum);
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
  if (!census && sample.state != EBB_ZOMBIE) read_wait(task);

  struct seq_file* out = context->meta->seq;
  bpf_seq_write(out, &sample, sizeof(sample));
  if (sample.has_descriptors) bpf_seq_write(out, &descriptors, sizeof(descriptors));
  if (sample.has_lookup) bpf_seq_write(out, &lookup, sizeof(lookup));
  if (sample.frames) write_frames(out);
  return 0;
}
