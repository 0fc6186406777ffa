// Traces the CNI plugin calls that remove a pod's network. A plugin runs in the container runtime's cgroup,
// so only its environment identifies the pod. The pod's UID or sandbox ID is the only part of the environment
// that leaves the kernel.
#pragma once

#include "tasks.bpf.h"

enum { MAX_VARIABLES = 192, MAX_CNI_ARGS = 640, UUID_LENGTH = 36, HASH_LENGTH = 32 };

// Maps the process id of each running plugin to its pod.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 256);
  __type(key, __u32);
  __type(value, struct ebb_identity);
} ebb_plugins SEC(".maps");

// Counts the running plugins, so that other exits on the machine can skip the map lookup while none runs. It
// is a pinned map because a plugin may start before an agent restart and exit after it.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __s64);
} ebb_plugin_runs SEC(".maps");

// Reads eight bytes of a literal as one word, so that a comparison takes one branch.
#define WORD(text) (*(const __u64*)(text))

// A plugin gets no arguments (a script's interpreter gets one) and reads its configuration from a pipe. Few
// other programs do that, so this check avoids reading most environments.
static __always_inline int looks_like_plugin(struct task_struct* task, struct linux_binprm* program) {
  if (program->argc > 2) return 0;
  const struct file* input = 0;
  bpf_probe_read_kernel(&input, sizeof(void*), BPF_CORE_READ(task, files, fdt, fd));
  return (BPF_CORE_READ(input, f_inode, i_mode) & S_IFMT) == S_IFIFO;
}

// Returns the address of CNI_ARGS if CNI_COMMAND is DEL, and 0 otherwise. The variables are in random order.
static __noinline __u64 find_del_arguments(__u64 cursor, __u64 end) {
  __u64 variable[32];
  __u64 arguments = 0;
  __u64 command = 0;
  for (int i = 0; i < MAX_VARIABLES && cursor < end; i++) {
    variable[0] = variable[1] = 0;
    const long size = bpf_probe_read_user_str(variable, sizeof(variable), (const void*)cursor);
    if (size <= 0) break;
    if (variable[0] == WORD("CNI_COMM")) command = variable[1];
    if (variable[0] == WORD("CNI_ARGS")) arguments = cursor;
    cursor += size;
  }
  return command == WORD("AND=DEL") ? arguments : 0;
}

// cri-dockerd passes no pod UID, but it does pass the sandbox's ID. The tracer then finds the pod.
static __noinline int read_identity(__u64 arguments, struct ebb_identity* id) {
  for (int i = 0; i < MAX_CNI_ARGS; i++) {
    const void* at = (const void*)arguments + i;
    __u64 word = 0;
    if (bpf_probe_read_user(&word, sizeof(word), at) || (word & 0xff) == 0) break;
    if (word == WORD("INER_ID=")) bpf_probe_read_user_str(id->container, EBB_SHORT_ID_LENGTH + 1, at + 8);
    if (word != WORD("POD_UID=")) continue;
    if (bpf_probe_read_user_str(id->pod_uid, UUID_LENGTH + 1, at + 8) <= 0) return 0;
    if (id->pod_uid[8] != '-') __builtin_memset(id->pod_uid + HASH_LENGTH, 0, EBB_UID_SIZE - HASH_LENGTH);
    __builtin_memset(id->container, 0, sizeof(id->container));
    return 1;
  }
  return id->container[0] != 0;
}

static __always_inline void report_plugin(struct task_struct* task, const struct ebb_identity* id,
                                          enum ebb_event_kind kind, __u32 status) {
  struct ebb_event* event = reserve(sizeof(*event), kind, bpf_ktime_get_boot_ns());
  if (!event) return;
  event->id = *id;
  describe(&event->process, task);
  event->exit_status = status;
  submit(event, status == 0 ? CAN_WAIT : AWAITED);
}

static __always_inline void note_plugin_start(struct task_struct* task, struct linux_binprm* program) {
  if (!looks_like_plugin(task, program) || depth_below_node_root(cgroup_of(task)) < 0) return;
  const __u32 pid = task->tgid;
  const __u32 parent = task->real_parent->tgid;
  // A plugin's child, such as a delegate plugin or a script's `sleep`, counts toward that plugin's time.
  if (bpf_map_lookup_elem(&ebb_plugins, &parent)) return;
  const __u64 arguments = find_del_arguments(task->mm->env_start, task->mm->env_end);
  struct ebb_identity id = {};
  if (!arguments || !read_identity(arguments, &id)) return;
  __s64* running = only_value(&ebb_plugin_runs);
  if (!running || insert(&ebb_plugins, &pid, &id)) return;
  __sync_fetch_and_add(running, 1);
  report_plugin(task, &id, EBB_PLUGIN_START, 0);
}

static __always_inline void note_plugin_exit(struct task_struct* task, __u32 status) {
  __s64* running = only_value(&ebb_plugin_runs);
  if (!running || *running == 0) return;
  const __u32 pid = task->tgid;
  const struct ebb_identity* id = bpf_map_lookup_elem(&ebb_plugins, &pid);
  if (!id) return;
  report_plugin(task, id, EBB_PLUGIN_EXIT, status);
  if (!bpf_map_delete_elem(&ebb_plugins, &pid)) __sync_fetch_and_add(running, -1);
}
