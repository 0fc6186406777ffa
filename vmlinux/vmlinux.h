// Declares the kernel types that the BPF programs read, with only the members that they read. The offsets
// here do not matter, because CO-RE relocates each access by name against the running kernel's BTF.
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

// These constants come from the kernel's stable user API.
enum {
  BPF_MAP_TYPE_HASH = 1,
  BPF_MAP_TYPE_ARRAY = 2,
  BPF_MAP_TYPE_PERCPU_ARRAY = 6,
  BPF_MAP_TYPE_LRU_HASH = 9,
  BPF_MAP_TYPE_RINGBUF = 27,
};
enum { BPF_ANY = 0, BPF_NOEXIST = 1, BPF_F_NO_PREALLOC = 1 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA = 0, BPF_RB_RING_SIZE = 1 };
enum { SIG_DFL = 0, SIG_IGN = 1 };
enum { SI_USER = 0, SI_QUEUE = -1 };
enum { SIGKILL = 9, SIGPIPE = 13, SIGALRM = 14, SIGCHLD = 17, SIGCONT = 18, SIGSTOP = 19 };
enum { SIGURG = 23, SIGVTALRM = 26, SIGPROF = 27 };
enum { S_IFMT = 0170000, S_IFIFO = 0010000, S_IFSOCK = 0140000, ANON_INODE_FS_MAGIC = 0x09041934 };
enum { OVERLAYFS_SUPER_MAGIC = 0x794c7630 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_BINDPORT_LOCK = 8 };
enum { IPPROTO_TCP = 6, IPPROTO_UDP = 17, IPPROTO_MPTCP = 262, ETH_P_IP = 0x0800, ETH_P_IPV6 = 0x86dd };
enum {
  TCP_ESTABLISHED = 1,
  TCP_SYN_SENT = 2,
  TCP_SYN_RECV = 3,
  TCP_FIN_WAIT1 = 4,
  TCP_CLOSE = 7,
  TCP_CLOSE_WAIT = 8,
  TCP_LAST_ACK = 9,
  TCP_LISTEN = 10
};
enum {
  EEXIST = 17,
  EPIPE = 32,
  ECONNRESET = 104,
  ECONNREFUSED = 111,
  IFF_LOOPBACK = 8,
  PACKET_OTHERHOST = 3
};
enum { X86_USER_CS = 0x33, ARM64_MODE32 = 0x10 };

// These are kernel-internal macros, which BTF does not include. Their values have not changed since Linux
// 5.10.
enum { PF_EXITING = 0x4, SIGNAL_GROUP_EXIT = 0x4, TRACE_SIGNAL_IGNORED = 1 };
enum { TASK_RUNNING = 0, TASK_INTERRUPTIBLE = 0x1, TASK_UNINTERRUPTIBLE = 0x2, TASK_NOLOAD = 0x400 };

enum cgroup_subsys_id { memory_cgrp_id, pids_cgrp_id };
enum skb_drop_reason { SKB_DROP_REASON_NO_SOCKET, SKB_DROP_REASON_NETFILTER_DROP };
enum bpf_func_id { BPF_FUNC_task_pt_regs };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head* next;
};

typedef struct {
  int counter;
} atomic_t;

typedef struct {
  unsigned long sig[1];
} sigset_t;

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
};

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct sigpending {
  sigset_t signal;
};

struct signal_struct {
  atomic_t live;
  struct sigpending shared_pending;
  int group_exit_code;
  unsigned long long sum_sched_runtime;
  unsigned int flags;
};

struct sigaction {
  void* sa_handler;
};

struct k_sigaction {
  struct sigaction sa;
};

struct sighand_struct {
  struct k_sigaction action[64];
};

struct kernel_siginfo {
  int si_code;
};

typedef struct {
  long counter;
} atomic_long_t;

struct page_counter {
  atomic_long_t usage;
  unsigned long max;
};

struct mem_cgroup {
  struct page_counter memory;
};

struct percpu_counter {
  __s64 count;
};

// This is the layout before Linux 6.2.
struct mm_struct___old {
  struct mm_rss_stat {
    atomic_long_t count[4];
  } rss_stat;
};

struct mm_struct {
  struct percpu_counter rss_stat[4];
  unsigned long arg_start;
  unsigned long arg_end;
  unsigned long env_start;
  unsigned long env_end;
};

struct super_block {
  unsigned long s_magic;
};

struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
  struct super_block* i_sb;
};

struct dentry {
  struct super_block* d_sb;
};

struct path {
  struct dentry* dentry;
};

struct file {
  struct inode* f_inode;
  void* private_data;
};

struct filename {
  const char* name;
};

struct nameidata {
  struct filename* name;
};

struct in6_addr {
  __u8 in6_u[16];
};

struct net {
  struct ns_common ns;
  __u32 hash_mix;
};

typedef struct {
  struct net* net;
} possible_net_t;

struct nsproxy {
  struct net* net_ns;
};

struct net_device {
  unsigned int flags;
  possible_net_t nd_net;
};

struct dst_entry {
  struct net_device* dev;
};

struct sk_buff {
  struct net_device* dev;
  struct sock* sk;
  __u8 pkt_type : 3;
  __be16 protocol;
  __u16 network_header;
  unsigned char* head;
};

struct sock_common {
  __be32 skc_daddr;
  __be32 skc_rcv_saddr;
  possible_net_t skc_net;
  struct in6_addr skc_v6_rcv_saddr;
  __be16 skc_dport;

  unsigned short skc_family;
  unsigned char skc_state;
  struct in6_addr skc_v6_daddr;
};

struct sock {
  struct sock_common __sk_common;
  int sk_err;
  struct socket* sk_socket;
  __u16 sk_type;
  __u16 sk_protocol;
  __u32 sk_ack_backlog;
  __u32 sk_max_ack_backlog;
  unsigned long sk_lingertime;
  __u8 sk_userlocks : 4;
  __u8 sk_shutdown;
  struct dst_entry* sk_dst_cache;
};

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
  struct path path;
};

struct mptcp_sock {
  struct sock* first;
};

struct socket {
  struct sock* sk;
};

struct inet_sock {
  __be16 inet_sport;
};

struct inet_connection_sock {
  struct {
    __u8 pingpong;
    __u32 lrcvtime;
  } icsk_ack;
  __u32 icsk_user_timeout;
};

struct tcp_sock {
  struct inet_connection_sock inet_conn;
  __u32 data_segs_in;
  __u32 data_segs_out;
  __u32 rcv_nxt;
  __u32 copied_seq;
  __u32 snd_nxt;
  __u32 snd_una;
  __u32 snd_wl1;
  __u32 write_seq;
  __u64 bytes_received;
  __u64 bytes_sent;
  __u32 lsndtime;
  __u8 recvmsg_inq : 1;
};

struct pt_regs___x86 {
  unsigned long r10;
  unsigned long r8;
  unsigned long dx;
  unsigned long si;
  unsigned long di;
  unsigned long orig_ax;
  unsigned long cs;
};

struct pt_regs___arm64 {
  __u64 regs[31];
  __u64 pstate;
  __u64 orig_x0;
  __s32 syscallno;
};

struct sched_avg {
  unsigned long runnable_avg;
};

struct sched_entity {
  __u64 sum_exec_runtime;
  struct sched_avg avg;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct linux_binprm {
  int argc;
};

struct task_struct {
  unsigned int __state;
  unsigned int flags;
  void* stack;
  struct nsproxy* nsproxy;
  struct sched_entity se;
  struct nameidata* nameidata;
  int exit_state;
  int exit_code;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct list_head children;
  struct list_head sibling;
  struct pid* thread_pid;
  unsigned long nvcsw;
  unsigned long nivcsw;
  __u64 start_boottime;
  char comm[16];
  struct files_struct* files;
  struct signal_struct* signal;
  struct sighand_struct* sighand;
  sigset_t blocked;
  sigset_t real_blocked;
  struct sigpending pending;
  struct css_set* cgroups;
};

// This is the layout before Linux 5.14.
struct task_struct___old {
  long state;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
