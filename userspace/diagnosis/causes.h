// Defines the table of causes, and the functions that build a Cause. To add a cause, add its Code in
// ebb/api/records.h and a row here. Without an agent, pod/api_only.cpp decides the causes that the API can
// show.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// A forecast treats a pod as blocking if it has a cause that ends only when the fault is fixed.
enum class Ends : uint8_t { WhenFixed, AtDeadline };

struct CauseInfo {
  Code key;
  std::string_view fix;
  std::string_view culprit;  // what Cause::culprit names, if several pods can wait on it
  Ends ends = Ends::WhenFixed;
};

inline constexpr auto kCauses = std::to_array<CauseInfo>({
    // Decided in pod/shutdown_causes.cpp, and SlowHook in pod/container_causes.cpp.
    {Code::SignalIgnored,
     "Handle the signal, run the program under a small init such as tini, or set the image's STOPSIGNAL to a "
     "signal that it handles. A longer grace period only makes the wait longer.",
     "", Ends::AtDeadline},
    {Code::SignalNotForwarded,
     "Start the program with `exec`, so that it replaces the wrapper. If the script must stay, pass the "
     "signal on and wait inside the trap: `PROGRAM & pid=$!; trap 'kill $pid; wait $pid' TERM; wait`.",
     "", Ends::AtDeadline},
    {Code::SlowHook,
     "Shorten the preStop hook or give it a time-out, because the hook and the shutdown share one grace "
     "period.",
     "", Ends::AtDeadline},
    {Code::SlowShutdown, "Shorten the shutdown, or set terminationGracePeriodSeconds from this measurement.",
     "", Ends::AtDeadline},
    {Code::KilledAtDeadline,
     "Shorten the shutdown or raise terminationGracePeriodSeconds, because SIGKILL interrupted work in "
     "progress.",
     "", Ends::AtDeadline},
    {Code::OomKilled, "Raise the container's memory limit, or use less memory during the shutdown."},
    // Decided in pod/kernel_causes.cpp.
    {Code::BlockedInKernel,
     "Restore the storage or server that the thread waits for. A forced delete removes the Pod object, but "
     "the process stays.",
     "kernel function"},
    {Code::Frozen,
     "Thaw the cgroup (cgroup.freeze, or freezer.state on cgroup v1), and find out what froze it."},
    {Code::PidNamespaceHeld,
     "Make the parent process reap the task: send it SIGCONT if it is stopped, or end it."},
    {Code::SlowExit,
     "Wait. The kernel needs about 100 ms to free each GiB of memory, and less with huge pages."},
    // Decided in pod/daemon_causes.cpp if the agent sees the fault. Otherwise pod/platform_causes.cpp infers
    // them from the phase, and pod/container_causes.cpp from a missing SIGKILL.
    {Code::KubeletLate, "Check the kubelet's load and log, and check that the container runtime answers it.",
     "process"},
    {Code::RuntimeStalled,
     "Read the container runtime's log, and restart or upgrade the runtime. Check that no security profile "
     "stops it from sending signals.",
     "process"},
    // Decided in pod/startup_causes.cpp, which also reports a postStart hook as SlowHook and a CNI ADD as
    // SlowNetwork.
    {Code::SlowStart,
     "Check the pod's Events for the image pull. Repair the registry or the path to it, or use a smaller "
     "image.",
     "image", Ends::AtDeadline},
    // Decided in pod/platform_causes.cpp.
    {Code::SlowNetwork,
     "Check the CNI agent on this node, and keep it running until the node's other pods are deleted.",
     "CNI plugin"},
    {Code::VolumeStuck,
     "Stop the process that holds the mount, and keep the CSI plugin running until the node's other pods are "
     "deleted. Never delete the directory, because it contains the volume's data.",
     "volume"},
    {Code::CgroupHeld, "Stop that process, or move it to another cgroup."},
    {Code::Finalizer, "Repair the controller that owns the finalizer. A forced delete does not bypass it.",
     "finalizer"},
    {Code::ForceDeletedAlive,
     "Check whether a replacement pod runs at the same time as the old processes. Next time, delete without "
     "--force."},
    {Code::NodeDeletedUndrained,
     "Drain a node before you delete it. Pods that are left on it get 2 s instead of their grace period."},
    {Code::DeviceUnprepareStuck,
     "Check the DRA driver of the pod's resource claims, and keep it running until the node's other pods are "
     "deleted."},
    // Decided in node/drainers.cpp.
    {Code::DisruptionOptOut,
     "Wait for the pod to end. If it may be interrupted, remove that annotation or label. To limit such "
     "waits, give the node a deadline in its drainer's settings.",
     "opt-out"},
    // Decided in node/removal.cpp.
    {Code::VolumeDetachPending,
     "Stop any pod on the node that uses the volume. Then read the log of the driver's controller, and check "
     "that its node plugin is still running."},
    {Code::MachineTerminating, "Check the machine's state in the cloud, and read the drainer's log."},
    // Decided in node/critical_path.cpp.
    {Code::EvictionBlocked, "Make the budget's other pods healthy, add a replica, or relax the budget.",
     "disruption budget"},
    {Code::NodeUnreachable,
     "Confirm that the machine is powered off, then add the taint "
     "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute to its Node. Until the machine is off, its "
     "processes may still run."},
    // Decided in pod/diagnose.cpp.
    {Code::Unexplained, "Read the logs of the kubelet and the container runtime for this period."},
});
static_assert(hasOneRowForEachKey(kCauses), "each Code needs exactly one row in kCauses");

struct WaitInfo {
  WaitKind key;
  std::string_view fix;  // replaces that of the cause
};

// Decided in pod/waits.cpp.
inline constexpr auto kWaits = std::to_array<WaitInfo>({
    {WaitKind::Connections,
     "Close idle and streaming connections when SIGTERM arrives, or put a time limit on the shutdown."},
    {WaitKind::Peer,
     "Give calls to that address a short time-out, or stop this pod before the service that it calls."},
    {WaitKind::Child,
     "Send the stop signal to the child before you wait for it, or put a time limit on the wait."},
    {WaitKind::CpuLimit, "Raise or remove the CPU limit, or do less work during the shutdown."},
    {WaitKind::Cpu,
     "Do less work during the shutdown. If the work is needed, allow for it in the grace period and in the "
     "annotation ebbtrace.io/expected-shutdown."},
    {WaitKind::Filesystem,
     "Check that storage and its server, or write the data earlier so that less is left for the shutdown."},
    {WaitKind::Timer,
     "Shorten or remove the delay. If it is needed, allow for it in the grace period and in the annotation "
     "ebbtrace.io/expected-shutdown."},
});
static_assert(hasOneRowForEachKey(kWaits), "each WaitKind needs exactly one row in kWaits");

// Builds a cause with the fix from its row.
Cause causeOf(Code code, Basis basis, std::string_view detail, std::string_view culprit = "");

// These build the causes that can appear both in a pod's record and in a node's record.
Cause nodeUnreachable();
Cause finalizerHolds(const std::vector<std::string>& finalizers, std::string_view situation);
// `unready` lists the budget's pods that are not ready, and so use up its allowed disruptions.
Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready);
Cause evictionAmbiguous(const std::vector<std::string>& budgets);

// Returns a name such as "SIGTERM".
std::string signalName(uint32_t number);

// Returns a text such as "nginx (pid 4711)".
std::string named(const Process& process);

// Returns the exit code as Kubernetes reports it. If a signal ended the process, this is 128 plus its number.
int32_t exitCodeOf(uint32_t waitStatus);

}  // namespace ebb::diagnosis
