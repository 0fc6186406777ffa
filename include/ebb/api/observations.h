// Defines the observations from which a pod is diagnosed. Each has a timestamp from the node's boot clock.
// `fields` defines its JSON form in the journal, in captures and in `ebb-agent trace -o json`.
#pragma once

#include <variant>

#include "ebb/api/pod.h"
#include "ebb/api/traffic.h"

namespace ebb {

// These enums have the same order as those in ebb/bpf/abi.h, which explains them. EventKind adds two values.
// Found means that a scan found a cgroup whose creation was not seen. Lost means that an event of this pod
// was dropped.
EBB_NAMED_ENUM(EventKind, Created, Populated, Emptied, Removed, Released, Exec, Signal, Forward, Kill,
               OomKill, Exit, PluginStart, PluginExit, Interrupt, ProbeFailure, Found, Lost)
EBB_NAMED_ENUM(Role, Descendant, Entry, Init)
EBB_NAMED_ENUM(Fate, Unknown, Ignored, Handled, Blocked, Fatal, TooLate)
EBB_NAMED_ENUM(Disposition, Default, Ignore, Handler)
EBB_NAMED_ENUM(ProbeResult, Unknown, Refused, NotConnected, Unanswered, Closed)
EBB_NAMED_ENUM(ThreadState, Running, Sleeping, Uninterruptible, Zombie)

EBB_NAMED_ENUM(SocketKind, None, Listening, Inbound, Connecting, Unanswered, Outbound, Datagram)

// Classifies the system call in which a thread sleeps. `Event` is a call such as epoll_wait, futex or pause,
// which does not show what the program waits for.
EBB_NAMED_ENUM(CallKind, Unknown, Event, Poll, Sleep, Child, Pipe, Socket, File, Sync, Unmount)

EBB_NAMED_ENUM(Component, Runtime, Shim, Kubelet)
// Stopped means that no thread can run, as after SIGSTOP. Missing means that the agent saw the daemon
// earlier, and it has no process now.
EBB_NAMED_ENUM(DaemonState, Running, Stopped, Missing)

struct Process {
  uint32_t pid = 0;
  std::string comm;  // already printable

  bool operator==(const Process&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(pid, comm); }
};

struct Signal {
  uint32_t number = 0;
  Fate fate = Fate::Unknown;
  Disposition disposition = Disposition::Default;
  std::optional<Process> sender;
  std::optional<Process> child;  // the target's oldest running child

  static void fields(auto& self, auto&& field) { EBB_FIELDS(number, fate, disposition, sender, child); }
};

// Says what a process was doing when a signal came; see ebb_interrupt.
struct Interruption {
  Process parent;
  bool inUserCode = false;
  CallKind call = CallKind::Unknown;
  bool holdsMessage = false;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(parent, inUserCode, call, holdsMessage); }
};

// Holds what a cgroup used when the OOM killer chose its victim, in bytes. The limit is 0 if it has none.
struct MemoryUse {
  int64_t usage = 0;
  int64_t limit = 0;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(usage, limit); }
};

struct OomMemory {
  int64_t victim = 0;  // its resident bytes, or 0 if they are unknown
  MemoryUse container;
  MemoryUse pod;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(victim, container, pod); }
};

// Says how the kubelet's probes of one container's port have gone; see ebb_probed_port.
struct ProbedPort {
  uint32_t number = 0;
  uint32_t failures = 0;
  BootTime since;
  std::optional<BootTime> connectedAt;
  std::optional<BootTime> answeredAt;
  ProbeResult result = ProbeResult::Unknown;  // in an event, that of the probe which has just failed
  std::optional<BootTime> connectingSince;

  static void fields(auto& self, auto&& field) {
    field("sinceBootNs", self.since);
    field("connectedBootNs", self.connectedAt);
    field("answeredBootNs", self.answeredAt);
    field("connectingBootNs", self.connectingSince);
    EBB_FIELDS(number, failures, result);
  }
};

struct KernelEvent {
  static constexpr const char* kType = "kernel";

  BootTime at;
  std::string podUid;
  EventKind kind = EventKind::Created;
  std::string container;  // the short container ID; empty for the pod's own cgroup
  std::optional<Process> process;
  std::optional<Role> role;
  std::optional<Signal> signal;
  std::optional<uint32_t> exitStatus;  // in the format of wait(2)
  std::optional<uint32_t> fingerprint;
  std::optional<Interruption> interruption;
  std::optional<OomMemory> memory;
  std::optional<ProbedPort> probed;

  [[nodiscard]] uint32_t pid() const { return process ? process->pid : 0; }
  [[nodiscard]] bool isOfPlugin() const {
    return isOneOf(kind, {EventKind::PluginStart, EventKind::PluginExit});
  }
  [[nodiscard]] bool isOfPodProcess() const {
    using K = EventKind;
    return isOneOf(kind, {K::Exec, K::Signal, K::Forward, K::Kill, K::OomKill, K::Exit, K::Interrupt});
  }
  [[nodiscard]] bool mayChangeOccupancy() const {
    using K = EventKind;
    return isOneOf(kind, {K::Created, K::Populated, K::Emptied, K::Removed, K::Found, K::Lost});
  }

  static void fields(auto& self, auto&& field) {
    field("bootNs", self.at);
    EBB_FIELDS(podUid, kind, container, process, role, signal, exitStatus, fingerprint, interruption, memory,
               probed);
  }
};

// Holds one version of the Pod object.
struct PodSeen {
  static constexpr const char* kType = "pod";

  BootTime at;
  std::string podUid;  // Pod::cgroupUid
  WallTime wall;
  Pod pod;
  std::string nodeUid;
  bool nodeGone = false;
  bool gone = false;
  bool late = false;  // seen after a gap in the watch, so the change may be much older
  bool nodeShuttingDown = false;
  std::string drainer;  // the name of the drainer that was at work on the Node, if any

  static void fields(auto& self, auto&& field) {
    field("bootNs", self.at);
    field("time", self.wall);
    EBB_FIELDS(podUid, pod, nodeUid, nodeGone, gone, late, nodeShuttingDown, drainer);
  }
};

// Holds the result of reading the pod's cgroups and connection counters directly.
struct Occupancy {
  static constexpr const char* kType = "occupancy";

  BootTime at;
  std::string podUid;
  bool exists = false;
  bool populated = false;
  std::optional<Traffic> traffic;
  std::optional<std::vector<ProbedPort>> probed;

  static void fields(auto& self, auto&& field) {
    field("bootNs", self.at);
    EBB_FIELDS(podUid, exists, populated, traffic, probed);
  }
};

// Describes sockets of one kind and port; see ebb_sockets.
struct Sockets {
  SocketKind kind = SocketKind::None;
  uint32_t count = 0;
  uint32_t port = 0;
  std::string address;
  BootTime activeAt;  // when one of them last carried data
  uint64_t unanswered = 0;

  static void fields(auto& self, auto&& field) {
    field("activeBootNs", self.activeAt);
    EBB_FIELDS(kind, count, port, address, unanswered);
  }
};

// The paths are those that the thread sees. Any member may be unknown.
struct FileInUse {
  std::string path;
  std::string mountPoint;
  std::string type;
  std::optional<Process> server;  // of a FUSE file system

  static void fields(auto& self, auto&& field) { EBB_FIELDS(path, mountPoint, type, server); }
};

struct Call {
  CallKind kind = CallKind::Unknown;
  bool timed = false;  // it has a time-out
  std::optional<Sockets> socket;
  std::optional<FileInUse> file;
  bool lock = false;                 // it waits on a futex or a file lock
  std::optional<int64_t> timeoutMs;  // if the call has it as a number

  static void fields(auto& self, auto&& field) { EBB_FIELDS(kind, timed, socket, file, lock, timeoutMs); }
};

// Holds what a process has used and has open.
struct ProcessResources {
  int64_t cpuNs = 0;
  uint32_t inputPipe = 0;  // the inode number, if standard input is a pipe
  uint32_t outputPipe = 0;
  std::vector<Sockets> sockets;  // without idle outbound connections
  bool truncated = false;
  std::optional<Sockets> idleOutbound;
  bool holdsMessage = false;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(cpuNs, inputPipe, outputPipe, sockets, truncated, idleOutbound, holdsMessage);
  }
};

// Holds a cgroup's CPU limit, and the counters in its cpu.stat.
struct CpuLimit {
  std::string container;
  int64_t millicores = 0;
  int64_t periods = 0;
  int64_t throttledPeriods = 0;
  int64_t throttledNs = 0;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(container, millicores, periods, throttledPeriods, throttledNs);
  }
};

struct Thread {
  std::string container;
  Process process;
  Process parent;
  std::optional<Process> child;  // for an entry process, its oldest running child
  uint32_t tid = 0;
  uint32_t pidNamespace = 0;
  Role role = Role::Descendant;
  ThreadState state = ThreadState::Running;
  bool exiting = false;
  BootTime startedAt;     // the start time of its process
  uint64_t switches = 0;  // context switches; unchanged if the thread has not run
  uint64_t pending = 0;   // signal sets, with signal 1 in bit 0
  uint64_t blocked = 0;
  uint64_t caught = 0;
  uint64_t ignored = 0;
  std::vector<std::string> stack;  // innermost first
  BootTime createdAt;
  Call call;
  std::optional<ProcessResources> resources;  // only for the thread that leads its process

  [[nodiscard]] bool leads() const { return tid == process.pid; }

  static void fields(auto& self, auto&& field) {
    field("startedBootNs", self.startedAt);
    EBB_FIELDS(container, process, parent, child, tid, pidNamespace, role, state, exiting, switches, pending,
               blocked, caught, ignored, stack);
    field("createdBootNs", self.createdAt);
    EBB_FIELDS(call, resources);
  }
};

struct Mount {
  std::string volume;
  std::string path;  // relative to the pod's directory
  std::optional<Process> holder;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(volume, path, holder); }
};

// Describes a process that takes part in stopping a pod.
struct Daemon {
  Component component = Component::Runtime;
  Process process;
  DaemonState state = DaemonState::Running;
  BootTime startedAt;
  std::vector<uint32_t> blockedTids;       // threads in uninterruptible sleep, or stopped by a debugger
  CallKind blockedIn = CallKind::Unknown;  // Sync or Unmount, if one of those threads is in such a call

  static void fields(auto& self, auto&& field) {
    field("startedBootNs", self.startedAt);
    EBB_FIELDS(component, process, state, blockedTids, blockedIn);
  }
};

// Holds the state of an overdue pod's threads, cgroups and mounts, and of the daemons that stop it.
struct Inspection {
  static constexpr const char* kType = "inspection";

  BootTime at;
  std::string podUid;
  std::vector<Thread> threads;
  std::vector<Thread> unreaped;     // tasks in the pod's PID namespaces whose parent is outside
  std::vector<std::string> frozen;  // container IDs
  std::vector<Mount> mounts;
  std::vector<Process> strangers;  // processes in the pod's cgroup but in none of its containers
  bool truncated = false;
  std::vector<Daemon> daemons;          // only those that the agent could identify
  std::optional<Process> networkSetup;  // a CNI plugin that is running ADD for this pod
  bool mountsUnknown = false;           // the agent cannot read the kubelet's mount table
  std::vector<CpuLimit> cpuLimits;
  std::optional<Process> networkTeardown;  // a CNI plugin that is running DEL for this pod

  // While this is true, the agent looks for no mounts and no strangers.
  [[nodiscard]] bool containersRun() const {
    return std::ranges::any_of(threads, [](const Thread& thread) {
      return !thread.container.empty() && thread.state != ThreadState::Zombie;
    });
  }
  [[nodiscard]] bool sees(Component component) const {
    return std::ranges::count(daemons, component, &Daemon::component) > 0;
  }

  // If the agent knows none of the node's daemons by name, it cannot miss one either.
  [[nodiscard]] bool seesSharedDaemons() const {
    return daemons.empty() || (sees(Component::Kubelet) && sees(Component::Runtime));
  }

  static void fields(auto& self, auto&& field) {
    field("bootNs", self.at);
    EBB_FIELDS(podUid, threads, unreaped, frozen, mounts, strangers, truncated, daemons, networkSetup,
               mountsUnknown, cpuLimits, networkTeardown);
  }
};

using Observation = std::variant<KernelEvent, PodSeen, Occupancy, Inspection>;

inline BootTime timeOf(const Observation& observation) {
  return std::visit([](const auto& any) { return any.at; }, observation);
}

inline const std::string& podUidOf(const Observation& observation) {
  return std::visit([](const auto& any) -> const std::string& { return any.podUid; }, observation);
}

inline bool hasSignal(uint64_t set, uint32_t signal) { return ((set >> ((signal - 1) % 64)) & 1U) != 0; }

}  // namespace ebb
