// These helpers find the pod that a task belongs to, and the task's name, id and role.
#pragma once

#include "maps.bpf.h"

#define SIGNAL_BIT(signal) (1ULL << (((signal)-1) & 63))

enum { MAX_CGROUP_DEPTH = 16, MAX_PID_NAMESPACE_DEPTH = 6, MAX_CHILDREN_SEARCHED = 8 };

// `task` must be a pointer that the verifier knows the type of.
static __always_inline struct cgroup* cgroup_of(struct task_struct* task) {
  if (hierarchy_id == 0) return task->cgroups->dfl_cgrp;
  // The two loads stay separate because the verifier needs each index to be a constant.
  struct cgroup_subsys_state** subsystems = task->cgroups->subsys;
  if (hierarchy_is_pids) return subsystems[bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id)]->cgroup;
  return subsystems[bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id)]->cgroup;
}

// Returns the cgroup id of the current task. Linux 5.10 gives that task only as an untyped address.
static __always_inline __u64 current_cgroup_id(void) {
  if (hierarchy_id == 0) return bpf_get_current_cgroup_id();
  const struct task_struct* task = (void*)bpf_get_current_task();
  const int index = hierarchy_is_pids ? bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id)
                                      : bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
  const struct css_set* cgroups = BPF_CORE_READ(task, cgroups);
  const struct cgroup_subsys_state* state = 0;
  bpf_probe_read_kernel(&state, sizeof(void*), &cgroups->subsys[0] + index);
  return BPF_CORE_READ(state, cgroup, kn, id);
}

// Returns the container or pod that a cgroup's tasks belong to, or null if they are not in a pod of this
// node.
static __always_inline struct ebb_cgroup* owner_by_id(__u64 id) {
  // The cgroups of the container runtime and of system services are older than the kubelet's, so they skip
  // the map lookup.
  if (id < oldest_pod_id) return 0;
  struct ebb_cgroup* cgroup = bpf_map_lookup_elem(&ebb_cgroups, &id);
  if (!cgroup || cgroup->scope != EBB_NESTED) return cgroup;
  return bpf_map_lookup_elem(&ebb_cgroups, &cgroup->owner);
}

static __always_inline struct ebb_cgroup* owner_of(struct task_struct* task) {
  return owner_by_id(cgroup_of(task)->kn->id);
}

// Returns a cgroup's depth below the node's root cgroup, or -1 if it is outside that root. Several nodes may
// share one kernel.
static __always_inline int depth_below_node_root(const struct cgroup* cgroup) {
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
    if (BPF_CORE_READ(cgroup, kn, id) == node_root_id) return depth;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return -1;
}

static __always_inline int same_pod(const struct ebb_cgroup* a, const struct ebb_cgroup* b) {
  if (!b) return 0;
  __u64 difference = 0;
  for (unsigned i = 0; i < EBB_UID_SIZE / sizeof(__u64); i++) {
    difference |= ((const __u64*)a->id.pod_uid)[i] ^ ((const __u64*)b->id.pod_uid)[i];
  }
  return difference == 0;
}

static __always_inline const struct upid* upid_at(const struct pid* pid, __u32 level) {
  return (const void*)&pid->numbers[0] + (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline const struct upid* innermost_upid(const struct task_struct* task) {
  const struct pid* pid = BPF_CORE_READ(task, thread_pid);
  return upid_at(pid, BPF_CORE_READ(pid, level));
}

// Returns the thread's id as `ps` on the node shows it. If the node is itself a container, this differs from
// the kernel's id.
static __noinline __u32 node_tid(const struct task_struct* task) {
  const struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 innermost = BPF_CORE_READ(pid, level);
  for (__u32 level = 0; below_both(level, MAX_PID_NAMESPACE_DEPTH, innermost + 1); level++) {
    const struct upid* upid = upid_at(pid, level);
    if (BPF_CORE_READ(upid, ns, ns.inum) == node_pid_namespace) return BPF_CORE_READ(upid, nr);
  }
  return BPF_CORE_READ(task, pid);
}

static __always_inline void describe(struct ebb_process* process, const struct task_struct* task) {
  const struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  process->pid = node_tid(leader);
  BPF_CORE_READ_STR_INTO(&process->comm, leader, comm);
}

static __always_inline void describe_live_child(struct ebb_process* child, struct task_struct* task) {
  const struct list_head* link = task->children.next;
  for (int i = 0; i < MAX_CHILDREN_SEARCHED; i++) {
    const struct task_struct* candidate = (const void*)link - bpf_core_field_offset(task->sibling);
    // This test also ends the loop at the list's head, because the head is not inside a child's task_struct.
    if (BPF_CORE_READ(candidate, real_parent, tgid) != task->tgid) return;
    if (!(BPF_CORE_READ(candidate, flags) & PF_EXITING)) {
      describe(child, candidate);
      return;
    }
    link = BPF_CORE_READ(link, next);
  }
}

static __always_inline enum ebb_role role_of(struct task_struct* task, const struct ebb_cgroup* owner) {
  if (same_pod(owner, owner_of(task->real_parent))) return EBB_DESCENDANT;
  const struct upid* upid = innermost_upid(task->group_leader);
  return BPF_CORE_READ(upid, nr) == 1 ? EBB_INIT : EBB_ENTRY;
}

static __always_inline enum ebb_disposition disposition_for(unsigned long handler) {
  return handler == SIG_DFL ? EBB_DEFAULT_ACTION : handler == SIG_IGN ? EBB_IGNORE_ACTION : EBB_HANDLER;
}

static __always_inline enum ebb_disposition disposition_of(const struct task_struct* task, __u32 signal) {
  const struct sighand_struct* table = BPF_CORE_READ(task, sighand);
  const struct k_sigaction* action =
      (const void*)&table->action[0] + (__u64)(signal - 1) * bpf_core_type_size(struct k_sigaction);
  return disposition_for((unsigned long)BPF_CORE_READ(action, sa.sa_handler));
}
