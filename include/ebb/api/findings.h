// Defines what a record says of a stop: its causes, its harms, and what was not watched. A finding is a code
// with facts and a remedy. Its `detail` and `fix` are made from those for people, and no decision reads them.
// Every name here is stored in clusters, so never rename or remove one.
#pragma once

#include "ebb/api/observations.h"

namespace ebb {

EBB_NAMED_ENUM(Basis, Inferred, Observed)
// Info is time that was asked for or is routine.
EBB_NAMED_ENUM(Severity, Warning, Info)

// diagnosis/findings/ has a table for each of the following enumerations.
EBB_NAMED_ENUM(Code, Unexplained, SignalIgnored, SignalNotForwarded, EvictionBlocked, SlowHook, SlowShutdown,
               KilledAtDeadline, NodeUnreachable, NodeDeletedUndrained, Finalizer, VolumeStuck,
               RuntimeStalled, SlowNetwork, BlockedInKernel, ForceDeletedAlive, KubeletLate, CgroupHeld,
               PidNamespaceHeld, SlowExit, OomKilled, Frozen, SlowStart, DisruptionOptOut,
               VolumeDetachPending, MachineTerminating, DeviceUnprepareStuck, ProbeFailed)
EBB_NAMED_ENUM(WaitKind, Connections, Peer, Child, CpuLimit, Cpu, Filesystem, Timer, Requests, Idle, Lock,
               NodeCpu, Replacement)
EBB_NAMED_ENUM(HarmCode, ConnectionsRefused, ConnectionsReset, RequestsCut, SidecarStoppedFirst, HookFailed,
               CrashedOnShutdown, ChildrenKilled, NetworkNotReleased, ConnectionsDropped, DatagramsDropped,
               WorkInterrupted, NoReadyReplica)
EBB_NAMED_ENUM(Unwatched, Connections, Datagrams, LocalCalls, LateClients, Requests, Processes, Mounts, Start)

EBB_NAMED_ENUM(Reason, NoHandler, SetToIgnore, RaisedInVain, NeverRead, WrapperDied, HookOutlasted, HttpHook,
               PostStartHook, BeforeSignal, MainThreadExited, NoKill, DaemonStopped, DaemonMissing,
               DaemonBlocked, DaemonRestarted, NotNoticed, SandboxNotStopped, PluginsNotCalled, ShimNotExited,
               CgroupNotRemoved, PodNotDeleted, SlowAdd, FailedDel, EventsLost, HiddenProcesses,
               StillStarting, PartlySeen, ApiShowsKill, ApiShowsOomKill, ApiShowsLateStop,
               ApiShowsLateCleanup, ApiShowsRunning, ApiShowsNoNode, NeverScheduled, NodeEmpty,
               MachineOverdue, PodsLeftOnNode, SeveralBudgets, BudgetTooSmall, NodeNotChosen, NoKnownDeadline,
               NoController, LocalStorage, VolumeInUse, NotUnstaged, ListenerClosed, Connecting, NewChild,
               Sync, DaemonSync, DaemonUnmount, Sleep, KubeletSleep, StillArriving, HookRefused,
               HookNotStarted, WorkerTimeout, SleepTooLong, LimitedByShutdown, LimitedByKubelet,
               LimitedByRequest, HookStartedLate, OverHalfOfGrace, OverExpected, NothingInProgress,
               OnlyInRecord, SignalNotSeen, ExitNotReported, ImageVolume, OptOutOverridden, BudgetOverridden,
               StillAttached, CustomController, NewSystemPod, CrossedClose, BehindProxy, BehindProxyOnSocket,
               CutBehindProxy, UnixClients, HeldByChildren, Streaming, Polls, JobUnfinished, DiedOfSignal,
               DiedIdle, GroupSignal, ProbeTooEarly, ProbeWrongPort, ProbeOtherAddress, ProbeListenerClosed,
               ProbeRefused, ProbeQueueFull, ProbeNotConnected, ProbeUnanswered, ProbeClosed, ProbeRejected,
               ProbeCommandFailed, ProbeCommandTimedOut, OutOfMemory, ContainerMemory, PodMemory, NodeMemory,
               PostStartFailed, WhileDown, OldPodServed, EndNotSeen, AwaitsCreation, AwaitsNode, AwaitsVolume,
               AwaitsImage, AwaitsInit, AwaitsStart, AwaitsReadiness, KeepsCrashing, OnlyReplica, OnOneNode,
               NoSleep, SleepsDiffer, SleepOutlastsGrace, SleepFillsGrace, BudgetNeverAllows)

EBB_NAMED_ENUM(RemedyKind, NoneAnnotated, NoneSleep, NoneRoutine, NoneFinishing, NoneIgnored, NoneApplied,
               AddSleep, RaiseGracePeriod, UseNativeSidecar, RaiseMemoryLimit, RaiseCpuLimit, ShortenHook,
               ShortenPostStart, RepairHook, HandleSignalOrUseInit, HandleSignal, ExecProgram, ExecPipeline,
               ExecServer, ShortenShutdown, ShortenDelay, ReduceWork, FinishRequests, CloseConnections,
               LimitCalls, SignalChild, RaiseWorkerTimeout, FixCrash, RestoreStorage, CheckStorage, Thaw,
               Reap, Wait, CheckKubelet, CheckRuntime, ResumeDaemon, StartDaemon, ReadDaemonLog, ReadStack,
               CheckSnapshotDisk, CheckImagePull, CheckCni, ReleaseMount, EmptyCgroup, CheckDraDriver,
               ReadNodeLogs, RunAgent, RepairFinalizer, AvoidForce, DrainFirst, RemoveOptOut, OptIn,
               RelaxBudget, SeparateBudgets, ReleaseVolume, WaitForUnstage, CheckMachine, TaintOutOfService,
               ReleaseAddress, RaiseNodeDeadline, NoneMonitor, EndKeepAlive, ExitInTime, LimitStreams,
               CloseHandles, EndThread, RaiseCpuRequest, LimitPolling, FinishWork, SignalOnlyMain,
               LetJobFinish, SetStopSignal, ChangeSetting, ReadProbeEvents, AllowStartup,
               AllowStartupAndAnswer, RaiseProbeTimeout, RaiseCpuLimitOrTimeout, RaiseProbeGracePeriod,
               FixProbePort, ListenOnPodAddress, KeepListening, AcceptFaster, FindHang, FixHealthCheck,
               RepairPostStart, RaisePodMemoryLimit, RaiseMemoryRequest, CheckMemory, PreventRestart,
               KeepReplica, NoneNoService, SpreadReplicas, AddCapacity, CheckAttach, ShortenStart,
               ReadPodEvents, FixReplacement, AllowDisruption, AlignSleeps, LeaveTimeAfterSleep)

// Holds what a detector found. Each finding sets only the members that its sentence uses.
struct Facts {
  std::optional<Extensible<Reason>> reason;  // absent in the usual case of its code
  std::optional<Component> component;
  std::optional<Process> process;
  std::optional<Process> child;
  std::optional<Process> peer;  // the process that forwarded the signal, or that serves the file system
  std::optional<int64_t> tid;
  std::string signal;
  std::optional<int64_t> exitCode;
  std::optional<std::vector<uint32_t>> ports;
  std::optional<int64_t> count;
  std::optional<int64_t> limit;
  std::optional<int64_t> percent;
  std::optional<int64_t> seconds;
  std::optional<int64_t> durationMs;
  StringMap names;       // of volumes, paths, addresses and so on
  bool killed = false;   // SIGKILL ended the container
  bool current = false;  // it had not ended when the record was written
  std::optional<int64_t> bytes;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(reason, component, process, child, peer, tid, signal, exitCode, ports, count, limit, percent,
               seconds, durationMs);
    EBB_FIELDS(names, killed, current, bytes);
  }
};

struct Remedy {
  Extensible<RemedyKind> kind;
  std::optional<int64_t> seconds;
  std::optional<Extensible<Reason>> caveat;  // says whether more time would help, and how to allow it
  std::optional<std::vector<std::string>> containers;  // those to change, if not only the finding's own

  static void fields(auto& self, auto&& field) { EBB_FIELDS(kind, seconds, caveat, containers); }
};

struct WaitingOn {
  Extensible<WaitKind> kind;
  std::string process;
  std::string detail;
  std::optional<int64_t> idleMs;  // for connections with no open request, and no data since the wait began
  Facts facts;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(kind, process, detail, idleMs, facts); }
};

struct Cause {
  Extensible<Code> code;
  std::string container;
  int64_t costMs = 0;
  Basis basis = Basis::Inferred;
  std::string detail;
  std::string fix;
  // Names the thing at fault if several pods can share it, such as a plugin, finalizer, volume or budget.
  std::string culprit;
  std::optional<std::vector<std::string>> stack;
  std::optional<std::vector<std::string>> pods;  // for the cause of a node or a workload, as namespace/name
  // If this is true, the time since the open record was written also belongs to this cause.
  bool ongoing = false;
  Severity severity = Severity::Warning;
  std::optional<WaitingOn> waitingOn;
  Facts facts;
  std::optional<Remedy> remedy;     // absent in a record of 0.1.0, which has only the texts
  std::optional<int64_t> morePods;  // those that `pods` leaves out

  [[nodiscard]] bool warns() const { return severity == Severity::Warning; }
  [[nodiscard]] std::string fullDetail() const {
    return waitingOn ? detail + " " + waitingOn->detail : detail;
  }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(code, container, costMs, ongoing, basis, detail, fix, culprit, stack, pods, severity,
               waitingOn, facts, remedy, morePods);
  }
};

struct Caller {
  std::string address;
  int64_t count = 0;
  std::string name;  // of its pod or node; `ebb` looks it up, and it is never stored

  bool operator==(const Caller&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(address, count); }
};

// Describes something that a stop broke.
struct Harm {
  Extensible<HarmCode> code;
  std::string container;
  int64_t count = 1;
  Basis basis = Basis::Inferred;
  std::string detail;
  std::string fix;
  std::optional<std::vector<std::string>> pods;  // for the harm of a node or a workload, as namespace/name
  Severity severity = Severity::Warning;
  Facts facts;
  std::optional<Remedy> remedy;
  std::optional<int64_t> morePods;
  std::optional<uint32_t> port;
  std::optional<std::vector<Caller>> callers;  // the largest first; they may not add up to `count`
  std::optional<int64_t> durationMs;           // of an outage; for a group, of all of them

  [[nodiscard]] bool warns() const { return severity == Severity::Warning; }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(code, container, count, basis, detail, fix, pods, severity, facts, remedy, morePods, port,
               callers, durationMs);
  }
};

// Returns how many pods share a cause or a harm. It is 0 in a pod's own record.
int64_t podCountOf(const auto& finding) {
  return (finding.pods ? std::ssize(*finding.pods) : 0) + finding.morePods.value_or(0);
}

// Names something that a pod used and ebbtrace could not see. No finding of that kind does not mean "none".
struct NotWatched {
  Extensible<Unwatched> what;
  std::string detail;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(what, detail); }
};

}  // namespace ebb
