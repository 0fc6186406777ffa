// Defines the layout of the maps and ring buffer records that the BPF programs and the tracer share.
// Operators read these with bpftool, so the members have names and types that are readable there.
#pragma once

#include "ebb/bpf/limits.h"

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#endif

enum {
  // The version is part of the pin directory's name. Increase it when a pinned map's layout or meaning
  // changes. A map whose values change their size needs no new version, because it is replaced by itself.
  EBB_ABI_VERSION = 1,
  EBB_UID_SIZE = 40,
  EBB_SHORT_ID_LENGTH = 12,
  EBB_COMM_SIZE = 16,
  EBB_PATH_SIZE = 512,
  EBB_STACK_DEPTH = 16,
  EBB_SOCKET_GROUPS = 12,
  EBB_MAX_DESCRIPTORS = 16384,
  // At most this many cgroups are tracked below one container, so that a workload cannot fill the map.
  EBB_MAX_NESTED = 32,
  // A hook is recognised by a hash of this many bytes at the end of its command line. The end is used because
  // an interpreter puts its own name in front of a script's name.
  EBB_FINGERPRINT_BYTES = 32,
  // A pod's first ports are in its ebb_traffic, and any others are in `ebb_ports`.
  EBB_FIRST_PORTS = 8,
  // These limit what one stop adds to the maps that all stops share.
  EBB_MAX_PORTS = 4096,
  EBB_MAX_CALLERS = 64,
  EBB_MAX_FLOWS = 16384,
};

enum ebb_scope {
  EBB_NO_SCOPE,
  EBB_POD,
  EBB_CONTAINER,
  EBB_NESTED,  // created by a workload or its runtime; its tasks belong to its owner
};

// Both members are NUL-padded text. `container` is empty for the pod's own cgroup.
struct ebb_identity {
  char pod_uid[EBB_UID_SIZE];
  char container[16];
};

enum ebb_role {
  EBB_DESCENDANT,  // its parent is in the pod
  EBB_ENTRY,       // started by the runtime: a main process, hook, probe or `kubectl exec`
  EBB_INIT,        // an entry process that is also PID 1 of its namespace
};

struct ebb_process {
  __u32 pid;  // in the agent's PID namespace; 0 for no process
  char comm[EBB_COMM_SIZE];
};

enum ebb_fate {
  EBB_NO_FATE,
  EBB_IGNORED,
  EBB_HANDLED,  // by a handler, or by a thread that waits in sigwait
  EBB_BLOCKED,  // queued; a signalfd may still read it
  EBB_FATAL,
  EBB_TOO_LATE,  // the target was already exiting
};

enum ebb_disposition { EBB_DEFAULT_ACTION, EBB_IGNORE_ACTION, EBB_HANDLER };

struct ebb_signal {
  __u32 number;
  enum ebb_fate fate;
  enum ebb_disposition disposition;
  struct ebb_process sender;
  struct ebb_process child;  // the target's oldest live child
};

enum ebb_event_kind {
  EBB_CREATED,
  EBB_POPULATED,
  EBB_EMPTIED,
  EBB_REMOVED,
  EBB_RELEASED,
  EBB_EXEC,
  EBB_SIGNAL,
  EBB_FORWARD,
  EBB_KILL,
  EBB_OOM_KILL,
  EBB_EXIT,
  EBB_PLUGIN_START,
  EBB_PLUGIN_EXIT,
  EBB_INTERRUPT,
  EBB_PROBE_FAILURE,
};

// This is one record in `ebb_events`. Times come from CLOCK_BOOTTIME.
struct ebb_event {
  __u64 time_ns;
  __u64 cgroup_id;
  struct ebb_identity id;
  enum ebb_event_kind kind;
  enum ebb_role role;
  struct ebb_process process;
  struct ebb_signal signal;
  __u32 exit_status;  // in the format of wait(2)
  __u32 fingerprint;
};

// This longer record is used for EBB_CREATED.
struct ebb_created {
  struct ebb_event event;
  __u32 depth;               // the number of trailing components of `path` below the node's root
  char path[EBB_PATH_SIZE];  // from the root of the hierarchy
};

struct ebb_pages {
  __u64 usage;
  __u64 limit;
};

// These are numbers of pages. Each is 0 if it is unknown.
struct ebb_memory {
  __u64 victim;
  struct ebb_pages container;
  struct ebb_pages pod;
};

// This longer record is used for EBB_OOM_KILL.
struct ebb_oom_kill {
  struct ebb_event event;
  struct ebb_memory memory;
};

// This is a value in `ebb_cgroups`, keyed by cgroup id. It holds enough to diagnose a teardown even if the
// ring buffer's events are lost.
struct ebb_cgroup {
  struct ebb_identity id;
  enum ebb_scope scope;
  __u32 nested;  // how many EBB_NESTED entries name this one as their owner
  __u64 owner;   // the cgroup id of its container or pod, which may be its own id
  __u64 created_ns;
  __u64 populated_ns;
  __u64 stop_ns;
  __u64 forwarded_ns;
  __u64 killed_ns;
  __u64 oom_killed_ns;
  __u64 exited_ns;
  __u64 emptied_ns;
  __u64 removed_ns;
  __u64 released_ns;
  __u64 lost_ns;  // when one of its events was last dropped
  struct ebb_process main;
  enum ebb_role main_role;
  struct ebb_signal stop;
  __u32 exit_status;
  __u32 budget_second;
  __u32 budget_spent;
  // The agent sets this when no record needs the entry. The entry then stays only until the cgroup is
  // released.
  __u32 accounted;
};

// This is the only value in `ebb_stats`.
struct ebb_stats {
  __u64 events;
  __u64 lost_ring_full;
  __u64 lost_over_budget;
  __u64 lost_map_full;
  __u64 nested_untracked;
};

// Identifies a network namespace. An inode number is soon used again, so the kernel's random salt is part of
// the key.
struct ebb_netns {
  __u32 inode;
  __u32 salt;
};

struct ebb_pod_uid {
  char text[EBB_UID_SIZE];
};

// An IPv4 address is written as an IPv4-mapped IPv6 address.
struct ebb_address {
  __u32 words[4];
};

// This is a value in `ebb_networks`. Each pod that has its own network has one.
struct ebb_network {
  char pod_uid[EBB_UID_SIZE];
  __u64 kubelet_refused_ns;  // when it last refused a probe or hook
  __u64 kubelet_refused_port;
};

// The address is zero for a pod on the node's network.
struct ebb_probed_key {
  struct ebb_address address;
  __u64 port;
};

// This is a value in `ebb_probed`. It says how the kubelet's probes of one container's port have gone.
struct ebb_probed_port {
  char pod_uid[EBB_UID_SIZE];
  __u64 timeout_ns;
  __u64 since_ns;
  __u64 connected_ns;  // these two are of the last probe that got so far
  __u64 answered_ns;
  __u64 connecting_ns;     // when the last probe began, until it has connected or failed
  __u32 failures;          // in a row
  __u32 routine_failures;  // this many do not wake the agent
};

enum ebb_probe_result {
  EBB_PROBE_UNKNOWN,
  EBB_PROBE_REFUSED,
  EBB_PROBE_NOT_CONNECTED,
  EBB_PROBE_UNANSWERED,
  EBB_PROBE_CLOSED,     // by the server, without an answer
  EBB_PROBE_CONNECTED,  // and it asked nothing
  EBB_PROBE_ANSWERED,
};

// This longer record is used for EBB_PROBE_FAILURE.
struct ebb_failed_probe {
  struct ebb_event event;
  struct ebb_probed_port probed;
  __u32 port;
  enum ebb_probe_result result;
};

enum ebb_protocol { EBB_TCP, EBB_UDP, EBB_UNIX };

// All Unix sockets of one container count as one port, whose number is the end of its cgroup id.
struct ebb_port_key {
  __u64 since_ns;  // identifies the stop; 0 in `ebb_node_ports`
  __u32 number;
  enum ebb_protocol protocol;
};

// Says when clients outside the pod used a TCP port.
struct ebb_activity {
  __u64 arrivals;  // new connections, whether accepted or refused
  __u64 first_arrival_ns;
  __u64 last_arrival_ns;
  __u64 shortest_gap_ns;  // between two arrivals
  __u64 longest_gap_ns;
  __u64 last_request_ns;  // these two are set when a connection closes
  __u64 last_answer_ns;
  __u64 last_failure_ns;
};

struct ebb_port {
  __u32 number;
  enum ebb_protocol protocol;
  __u32 refused;         // SYNs from outside the pod, after the listener had closed
  __u32 reset;           // connections that were never accepted, or had unread data
  __u32 cut;             // those that were closed with a request unanswered, or in the middle of an answer
  __u32 crossed;         // requests that came on an idle connection after the pod had closed it
  __u32 unclear;         // connections that were in use, and may have had a request open
  __u32 recent;          // those that were idle, but had been used within three seconds
  __u32 refused_within;  // these three count calls between the pod's own processes
  __u32 reset_within;
  __u32 cut_within;
  __u64 closed_ns;
  __u64 closed_by;  // these two are cgroup ids of containers
  __u64 caller;
  __u64 last_failure_within_ns;
  __u32 arrivals_before;  // these two were the pod's totals at closed_ns
  __u32 probes_before;
  __u32 finished;        // connections that their clients closed
  __u32 fewest_answers;  // the fewest segments that one of those had been sent
  __u32 external;        // a listener that closed was bound to more than a loopback address
  __u32 served_within;
  struct ebb_activity activity;
};

struct ebb_caller_key {
  __u64 since_ns;
  struct ebb_address address;
  __u64 port;
};

// This is a value in `ebb_callers`. It holds the part of a TCP port's counts that belongs to one address.
struct ebb_caller {
  __u32 refused;
  __u32 reset;
  __u32 cut;
  __u32 crossed;
  __u32 unclear;
  __u32 recent;
  struct ebb_activity activity;
};

// This is a key in `ebb_flows`.
struct ebb_flow {
  __u64 since_ns;
  struct ebb_address server;
  struct ebb_address client;
  __u16 server_port;
  __u16 client_port;
  enum ebb_protocol protocol;
  __u64 sequence;  // of the SYN, if an earlier connection with these ports has an entry, and otherwise 0
};

enum ebb_flow_state {
  EBB_SET_ASIDE,    // it is a probe, or it has been counted in the port's outcomes
  EBB_CLOSED_IDLE,  // the pod closed it while it was idle
  EBB_DROPPED,      // its first packet reached no socket, and got no answer
};

struct ebb_flow_note {
  __u64 time_ns;
  enum ebb_flow_state state;
  __u32 mean_bytes;  // of the client's segments, for EBB_CLOSED_IDLE
  __u64 sequence;    // of the SYN, or 0 if none was seen
};

// Counts the connections that one command of the runtime has opened, such as a preStop hook.
struct ebb_hook_calls {
  __u32 pid;
  __u32 count;
  struct ebb_address address;  // of the last one
  __u64 port;
};

// This is a value in `ebb_connections`. Only a pod that is stopping or has just gone has one.
struct ebb_traffic {
  char pod_uid[EBB_UID_SIZE];
  struct ebb_netns netns;
  __u64 since_ns;
  __u64 signal_ns;
  __u64 restarted_ns;  // a container has started since that signal, so these counts are of a restart
  __u64 last_arrival_ns;
  __u64 arrivals;  // new connections, whether accepted or refused, without the kubelet's
  __u64 probes;    // those of the kubelet that were accepted
  __u64 last_answer_within_ns;
  __u32 more_ports;  // these three count its entries in `ebb_ports`, `ebb_callers` and `ebb_flows`
  __u32 callers;
  __u32 flows;
  __u32 failures;    // changes whenever something from outside fails
  __u32 lost_ports;  // these two are set if an entry did not fit
  __u32 lost_flows;
  struct ebb_hook_calls hook_calls;
  struct ebb_port ports[EBB_FIRST_PORTS];
};

enum ebb_thread_state { EBB_RUNNING, EBB_SLEEPING, EBB_UNINTERRUPTIBLE, EBB_ZOMBIE };

enum ebb_socket_kind {
  EBB_NO_SOCKET,
  EBB_LISTENING,
  EBB_INBOUND,
  EBB_CONNECTING,
  EBB_UNANSWERED,  // outbound, and the pod was the last to send
  EBB_OUTBOUND,
  EBB_DATAGRAM,  // UDP, and bound to a port of its own choice
};

// Describes sockets of one kind. Listening, inbound and datagram sockets share their local port. The others
// share their remote address and port. A Unix socket has port 0, and no idle time.
struct ebb_sockets {
  enum ebb_socket_kind kind;
  __u32 count;
  __u32 port;
  __u32 address[4];
  __u32 idle_jiffies;  // since any of them carried data
  // Counts the inbound ones whose client sent last, or whose answer is not all sent. For a listener, it
  // counts the connections in its accept queue, but only if that is full.
  __u64 unanswered;
};

struct ebb_call {
  __s32 number;     // of the system call in which the thread sleeps, or -1
  __u32 file_type;  // the S_IFMT bits, if the first argument is the number of an open file
  __u64 arguments[5];
  struct ebb_sockets socket;  // if that file is a socket
};

// This longer record is used for EBB_INTERRUPT. It says what a process was doing when it got a signal that
// kills it, or that was sent to its whole group.
struct ebb_interrupt {
  struct ebb_event event;
  struct ebb_process parent;
  __u16 holds_message;
  __u16 runnable;  // the scheduler's average over about the last 0.1 s, of 1024
  struct ebb_call call;
};

// This follows the ebb_thread of a thread group leader, if `has_descriptors` is set.
struct ebb_descriptors {
  __u32 input_pipe;  // the inode number, if standard input is a pipe
  __u32 output_pipe;
  __u32 truncated;
  // It listens nowhere, and a server has sent it something that it has not replied to, such as a job.
  __u32 holds_message;
  struct ebb_sockets idle_outbound;  // all of them, with the address of the first
  struct ebb_sockets sockets[EBB_SOCKET_GROUPS];
};

// This comes next, if `has_lookup` is set. It holds the path that the thread is resolving.
struct ebb_lookup {
  char path[256];
};

// The task iterator writes one of these for each thread. If it has frames, its last record is text with one
// function on each line, which ends with NUL. In a signal set, bit 0 is signal 1.
struct ebb_thread {
  struct ebb_identity id;  // empty for a task that is in no inspected pod
  struct ebb_process process;
  struct ebb_process parent;
  struct ebb_process child;  // the oldest live child, for an entry process only
  __u32 tid;
  __u32 pid_namespace;
  enum ebb_role role;
  enum ebb_thread_state state;
  __u32 exiting;
  __u32 frames;  // not 0 only if it may be stuck
  __u16 has_descriptors;
  __u16 has_lookup;
  __u16 on_node;     // it is in the node's own PID namespace
  __u16 held;        // it is stopped, traced, frozen or in an uninterruptible wait
  __u64 started_ns;  // of its process
  __u64 created_ns;
  __u64 cpu_ns;  // a leader's includes that of the threads that have exited
  __u64 switches;
  __u64 pending;
  __u64 blocked;  // includes the signals that it waits for in sigwait
  __u64 caught;
  __u64 ignored;

  struct ebb_call call;
};
