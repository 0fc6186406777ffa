// Defines the tables of causes and of waits. wording.h explains the syntax of their sentences. Without an
// agent, pod/api_only.cpp decides the causes that the API can show.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

// A forecast treats a pod as blocking if it has a cause that ends only when the fault is fixed.
enum class Ends : uint8_t { WhenFixed, AtDeadline };

struct CauseInfo {
  Code key;
  RemedyKind remedy;
  std::string_view detail;   // empty if each finding has a Reason
  std::string_view culprit;  // what Cause::culprit names, if several pods can wait on it
  Ends ends = Ends::WhenFixed;
};

inline constexpr auto kCauses = std::to_array<CauseInfo>({
    // Decided in pod/shutdown_causes.cpp, and SlowHook in pod/container_causes.cpp.
    {Code::SignalIgnored, RemedyKind::HandleSignalOrUseInit, "", "", Ends::AtDeadline},
    {Code::SignalNotForwarded, RemedyKind::ExecProgram,
     "{process} received {signal}[ from {peer}] but kept waiting for its child {child}, which never got it."
     "[ SIGKILL ended it ({grace}).]",
     "", Ends::AtDeadline},
    {Code::SlowHook, RemedyKind::ShortenHook,
     "Its preStop [hook sleeps {seconds} s|command runs] before the stop signal is sent.", "",
     Ends::AtDeadline},
    {Code::SlowShutdown, RemedyKind::ShortenShutdown,
     "{process} received {signal}[ from {peer}] and {has not exited yet/was slow to exit}.", "",
     Ends::AtDeadline},
    {Code::KilledAtDeadline, RemedyKind::RaiseGracePeriod,
     "{process} received {signal}[ from {peer}], but did not exit before SIGKILL ({grace}).", "",
     Ends::AtDeadline},
    {Code::OomKilled, RemedyKind::RaiseMemoryLimit, "The OOM killer killed {process} during its shutdown."},

    // Decided in restart/probe_failure.cpp.
    {Code::ProbeFailed, RemedyKind::ReadProbeEvents, "The {probe} probe failed."},

    // Decided in pod/kernel_causes.cpp.
    {Code::BlockedInKernel, RemedyKind::RestoreStorage,
     "Thread {tid} of {process} is stuck in {culprit}, where {signal} cannot interrupt it.",
     "kernel function"},
    {Code::Frozen, RemedyKind::Thaw, "Its cgroup is frozen, so nothing in it can act on a signal."},
    {Code::PidNamespaceHeld, RemedyKind::Reap,
     "Its init process cannot exit until {child} is reaped by its parent outside the pod, {process}."},
    {Code::SlowExit, RemedyKind::Wait,
     "{process} is exiting, and the kernel is still freeing its resources."},

    // Decided in pod/daemon_causes.cpp if the agent sees the fault. Otherwise pod/platform_causes.cpp infers
    // them from the phase, and pod/container_causes.cpp from a missing SIGKILL.
    {Code::KubeletLate, RemedyKind::CheckKubelet, "", "process"},
    {Code::RuntimeStalled, RemedyKind::CheckRuntime, "", "process"},

    // Decided in pod/startup_causes.cpp, which also reports a postStart hook as SlowHook and a CNI ADD as
    // SlowNetwork.
    {Code::SlowStart, RemedyKind::CheckImagePull,
     "The pod was deleted during its start, and the kubelet finishes starting a pod before it stops it. It "
     "waits to create container {container}, which usually means a slow pull of [image {culprit}|its image]"
     "[, or a slow postStart hook of container {previous}].",
     "image", Ends::AtDeadline},

    // Decided in pod/platform_causes.cpp.
    {Code::SlowNetwork, RemedyKind::CheckCni,
     "CNI plugin {culprit} {has not finished/was slow to finish} its DEL.", "CNI plugin"},
    {Code::VolumeStuck, RemedyKind::ReleaseMount,
     "The processes have exited, but volume {culprit} {is still/stayed} mounted at {path}[, held by "
     "{process}].",
     "volume"},
    {Code::CgroupHeld, RemedyKind::EmptyCgroup,
     "The containers have exited, but {process} {is/was} in the pod's cgroup, which blocks its removal."},
    {Code::Finalizer, RemedyKind::RepairFinalizer,
     "The kubelet has finished its cleanup, but finalizer {culprit} remains on the object.", "finalizer"},
    {Code::ForceDeletedAlive, RemedyKind::AvoidForce,
     "The Pod object was removed while its processes were still running."},
    {Code::NodeDeletedUndrained, RemedyKind::DrainFirst,
     "The Node was deleted while the pod was running. Kubernetes removes such a Pod after 40 to 80 s, "
     "without "
     "waiting for its processes."},
    {Code::DeviceUnprepareStuck, RemedyKind::CheckDraDriver,
     "The sandbox has stopped, but the kubelet is slow to report the pod as finished. Before it does, it "
     "asks "
     "the DRA driver to unprepare the pod's resource claims."},

    // Decided in node/drainers.cpp.
    {Code::DisruptionOptOut, RemedyKind::RemoveOptOut,
     "Pod {pod} has the {markKind} {culprit}={value}, so {drainer} does not evict it. "
     "[It deletes the pod at {deletion}, one grace period before the node's deadline of {deadline}."
     "|The protection ends at {until}."
     "|The node's deadline is {durationMs} after its drain begins."
     "|There is no deadline, so it waits until the pod ends.]",
     "opt-out"},

    // Decided in node/removal.cpp.
    {Code::VolumeDetachPending, RemedyKind::ReleaseVolume,
     "The drainer waits for the detach of PersistentVolume {volume} of driver {driver}[, and {count} more]. "
     "[The detach failed: {error}|{holder} still uses it.|The driver has not finished detaching it.]"},
    {Code::MachineTerminating, RemedyKind::CheckMachine,
     "The node is empty, and {drainer} waits for the cloud to end its machine."},

    // Decided in node/critical_path.cpp.
    {Code::EvictionBlocked, RemedyKind::RelaxBudget,
     "Disruption budget {culprit} allows no eviction: it needs {limit} healthy and has {count}."
     "[ Not ready: {unready}.]",
     "disruption budget"},
    {Code::NodeUnreachable, RemedyKind::TaintOutOfService,
     "The node's kubelet and agent are not reporting. Processes may still be running there."},

    // Decided in pod/diagnose.cpp.
    {Code::Unexplained, RemedyKind::ReadNodeLogs, "No evidence explains the time in phase {culprit}."},
});
static_assert(hasOneRowForEachKey(kCauses), "each Code needs exactly one row in kCauses");

struct WaitInfo {
  WaitKind key;
  RemedyKind remedy;  // replaces that of the cause
  std::string_view detail;
};

// Decided in pod/waits.cpp.
inline constexpr auto kWaits = std::to_array<WaitInfo>({
    {WaitKind::Connections, RemedyKind::CloseConnections,
     "{process} {waits/waited} for {count} connection{s} on {ports}[, idle for {idleMs}]."},
    {WaitKind::Peer, RemedyKind::LimitCalls,
     "{process} {waits/waited} for an answer from [{address}:{port}|a Unix socket]."},
    {WaitKind::Child, RemedyKind::SignalChild,
     "{process} {waits/waited} for its child {child}, which never got the signal."},
    {WaitKind::CpuLimit, RemedyKind::RaiseCpuLimit,
     "{process} {is/was} throttled by the CPU limit of {limit}m for {percent}% of the time."},
    {WaitKind::Cpu, RemedyKind::ReduceWork, "{process} {is/was} computing on {cores} cores."},
    {WaitKind::Filesystem, RemedyKind::CheckStorage,
     "{process} {waits/waited} for [{path} on ][the {type} mount {mountPoint}|a file system]"
     "[, which is served by {peer}]."},
    {WaitKind::Timer, RemedyKind::ShortenDelay, "{process} {waits/waited} for a timer."},
    {WaitKind::Requests, RemedyKind::RaiseGracePeriod,
     "{process} {is/was} answering {count} request{s} on {ports}."},
    {WaitKind::Idle, RemedyKind::CloseHandles,
     "{process} {has/had} nothing in progress.[ It still {has/had} {ports} open.]"
     "[ It {keeps/kept} {count} idle connection{s} open, the first to {address}.]"},
    {WaitKind::Lock, RemedyKind::EndThread,
     "{process} {uses/used} no CPU, and its thread {tid} {waits/waited} for a lock or another thread."},
    {WaitKind::NodeCpu, RemedyKind::RaiseCpuRequest,
     "{process} {is/was} ready to run, but {gets/got} only {percent}% of a core because the node {is/was} "
     "busy."},
    // Decided in node/replacement.cpp.
    {WaitKind::Replacement, RemedyKind::ReadPodEvents, ""},
});
static_assert(hasOneRowForEachKey(kWaits), "each WaitKind needs exactly one row in kWaits");

}  // namespace ebb::diagnosis
