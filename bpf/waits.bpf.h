// Reads what a task may be waiting for: its system call, and the sockets and pipes of its process.
#pragma once

#include "sockets.bpf.h"

enum { DESCRIPTORS_PER_BATCH = 128, KERNEL_STACK_SIZE = 16384 };

// The iterator has one reader at a time, so its larger records need no stack space and no lock.
struct ebb_descriptors descriptors;
struct ebb_lookup lookup;

// A task's user registers are at the top of its kernel stack. The helper exists since Linux 5.15.
static __always_inline const void* user_registers(struct task_struct* task) {
  if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
    return (const void*)bpf_task_pt_regs(task);
  return BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE - bpf_core_type_size(struct pt_regs___x86);
}

// 32-bit programs number their system calls differently, so their calls are left unknown.
static __always_inline void read_call(struct ebb_call* call, struct task_struct* task) {
  const struct pt_regs___x86* x86 = user_registers(task);
  const struct pt_regs___arm64* arm64 = (const void*)x86;
  if (bpf_core_field_exists(x86->orig_ax)) {
    if ((BPF_CORE_READ_BITFIELD_PROBED(x86, cs) & 0xffff) != X86_USER_CS) return;
    call->number = BPF_CORE_READ(x86, orig_ax);
    call->arguments[0] = BPF_CORE_READ(x86, di);
    call->arguments[1] = BPF_CORE_READ(x86, si);
    call->arguments[2] = BPF_CORE_READ(x86, dx);
    call->arguments[3] = BPF_CORE_READ(x86, r10);
    call->arguments[4] = BPF_CORE_READ(x86, r8);
  } else if (bpf_core_field_exists(arm64->syscallno) && !(BPF_CORE_READ(arm64, pstate) & ARM64_MODE32)) {
    call->number = BPF_CORE_READ(arm64, syscallno);
    bpf_core_read(call->arguments, sizeof(call->arguments), &arm64->regs);
    call->arguments[0] = BPF_CORE_READ(arm64, orig_x0);
  }
}

static __always_inline const struct file* file_numbered(const struct fdtable* table, __u64 number) {
  const struct file* file = 0;
  struct file** files = BPF_CORE_READ(table, fd);
  if (number < BPF_CORE_READ(table, max_fds)) bpf_probe_read_kernel(&file, sizeof(void*), files + number);
  return file;
}

// The first argument may not be a descriptor at all. The tracer knows for which calls it is one.
static __always_inline void read_first_argument(struct ebb_call* call, struct task_struct* task) {
  const struct file* file = file_numbered(BPF_CORE_READ(task, files, fdt), (__u32)call->arguments[0]);
  if (!file) return;
  if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) != ANON_INODE_FS_MAGIC)
    call->file_type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
  describe_socket(&call->socket, file);
}

// Returns whether the task is resolving a path, and copies that path to `lookup`.
static __always_inline int read_lookup(struct task_struct* task) {
  const char* path = BPF_CORE_READ(task, nameidata, name, name);
  return path && bpf_probe_read_kernel_str(lookup.path, sizeof(lookup.path), path) > 1;
}

static __always_inline int is_same_group(const struct ebb_sockets* a, const struct ebb_sockets* b) {
  __u32 difference = (a->kind ^ b->kind) | (a->port ^ b->port);
  for (int i = 0; i < 4; i++) difference |= a->address[i] ^ b->address[i];
  return difference == 0;
}

// This function and the next are global, so that the verifier checks each once and not for every descriptor.
__noinline int ebb_count_descriptor(__u64 table, __u32 number) {
  const struct file* file = file_numbered((const void*)table, number);
  struct ebb_sockets socket = {};
  if (file) describe_socket(&socket, file);
  if (socket.kind == EBB_NO_SOCKET) return 0;
  // Idle connections in a pool would fill the groups.
  if (socket.kind == EBB_OUTBOUND) {
    if (descriptors.idle_outbound.count++ == 0) descriptors.idle_outbound = socket;
    return 0;
  }
  for (int i = 0; i < EBB_SOCKET_GROUPS; i++) {
    struct ebb_sockets* group = &descriptors.sockets[i];
    if (group->count == 0) {
      *group = socket;
      return 0;
    }
    if (!is_same_group(group, &socket)) continue;
    group->count++;
    group->unanswered += socket.unanswered;
    if (socket.idle_jiffies < group->idle_jiffies) group->idle_jiffies = socket.idle_jiffies;
    return 0;
  }
  descriptors.truncated = 1;
  return 0;
}

__noinline int ebb_count_descriptors(__u64 table, __u32 first) {
  for (__u32 i = 0; i < DESCRIPTORS_PER_BATCH; i++) ebb_count_descriptor(table, first + i);
  return 0;
}

enum { HOLDS_MESSAGE = 1, LISTENS = 2, LONGEST_EMPTY_REPLY = 8 };

__noinline int ebb_sign_of_work(__u64 table, __u32 number) {
  const struct file* file = file_numbered((const void*)table, number);
  const struct sock* sock = file ? tcp_socket_of(file) : 0;
  if (!sock) return 0;
  const enum ebb_socket_kind kind = kind_of(sock);
  if (kind == EBB_LISTENING) return LISTENS;
  const struct tcp_sock* tcp = (const void*)sock;
  return kind == EBB_OUTBOUND && is_unanswered(tcp) && last_segment_bytes(tcp) > LONGEST_EMPTY_REPLY
             ? HOLDS_MESSAGE
             : 0;
}

// A server's pools look the same as a worker's queue, so only a process without a listener counts.
static __always_inline int holds_message(struct task_struct* task) {
  const __u64 table = (__u64)BPF_CORE_READ(task, files, fdt);
  int signs = 0;
  for (__u32 number = 0; number < DESCRIPTORS_PER_BATCH; number++) signs |= ebb_sign_of_work(table, number);
  return signs == HOLDS_MESSAGE;
}

static __always_inline __u32 pipe_numbered(const struct fdtable* table, __u32 number) {
  const struct file* file = file_numbered(table, number);
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  return (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFIFO ? BPF_CORE_READ(inode, i_ino) : 0;
}

static __always_inline void read_descriptors(struct task_struct* task) {
  const struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  const __u32 size = BPF_CORE_READ(table, max_fds);
  __builtin_memset(&descriptors, 0, sizeof(descriptors));
  descriptors.input_pipe = pipe_numbered(table, 0);
  descriptors.output_pipe = pipe_numbered(table, 1);
  descriptors.holds_message = holds_message(task);
  descriptors.truncated = size > EBB_MAX_DESCRIPTORS;
  for (__u32 first = 0; below_both(first, EBB_MAX_DESCRIPTORS, size); first += DESCRIPTORS_PER_BATCH)
    ebb_count_descriptors((__u64)table, first);
}
