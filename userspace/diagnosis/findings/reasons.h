// Defines the table of reasons. A reason is a special case of a code, with its own sentence and sometimes its
// own remedy. wording.h explains the syntax of the sentences.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

struct ReasonInfo {
  Reason key;
  std::string_view detail;
  std::optional<RemedyKind> remedy;
};

inline constexpr auto kReasons = std::to_array<ReasonInfo>({
    // SignalIgnored and SignalNotForwarded
    {Reason::NoHandler,
     "[{peer} passed the signal on, but ]{process} is PID 1 and has no handler for {signal}"
     "[, so its child {child} never got it].[ SIGKILL ended it ({grace}).]"},
    {Reason::SetToIgnore,
     "[{peer} passed the signal on, but ]{process} is set to ignore {signal}"
     "[, so its child {child} never got it].[ SIGKILL ended it ({grace}).]"},
    {Reason::RaisedInVain,
     "[{peer} passed the signal on, but ]{process} is PID 1 and relies on the default action, which PID 1 "
     "does "
     "not have, to exit on {signal}[, so its child {child} never got it].[ SIGKILL ended it ({grace}).]"},
    {Reason::NeverRead,
     "[{peer} passed the signal on, but ]{process} blocks and never reads {signal}"
     "[, so its child {child} never got it].[ SIGKILL ended it ({grace}).]"},
    {Reason::WrapperDied,
     "{process} died of {signal}. Its child {child} never got it, and was killed without warning."},

    // SlowShutdown and KilledAtDeadline
    {Reason::SignalNotSeen,
     "{process} can act on {signal}, and [did not exit before SIGKILL ({grace})|{has not exited yet/was slow "
     "to exit}]. "
     "The stop began before the agent looked, so the signal itself was not seen."},

    // SlowHook and OomKilled
    {Reason::HookOutlasted,
     "Its preStop [hook sleeps {seconds} s|command runs], and it used up the grace period."},
    {Reason::HookStartedLate, "The runtime had not started its preStop command when the grace period ended.",
     RemedyKind::CheckKubelet},
    {Reason::HttpHook, "Its preStop httpGet waits for an answer before the stop signal is sent."},
    {Reason::PostStartHook,
     "The pod was deleted during its start, and the kubelet finishes starting a pod before it stops it. The "
     "container's postStart hook is slow.",
     RemedyKind::ShortenPostStart},
    {Reason::BeforeSignal, "The OOM killer killed {process} before its stop signal."},

    // KubeletLate and RuntimeStalled
    {Reason::MainThreadExited,
     "The main thread of {process} has exited, but other threads still run. The runtime treats it as "
     "stopped, "
     "and sends no SIGKILL."},
    {Reason::NoKill, "The grace period ended, but the runtime sent no SIGKILL to {process}."},
    {Reason::ExitNotReported,
     "{process} had exited, but the runtime was slow to notice, and reported another exit code. Its shim "
     "was probably killed or stopped."},
    {Reason::DaemonStopped, "{component}, {process}, {is/was} stopped.", RemedyKind::ResumeDaemon},
    {Reason::DaemonMissing, "{component}, {process}, {has exited and is/was} not running.",
     RemedyKind::StartDaemon},
    {Reason::DaemonBlocked, "{component}, {process}, {is/was} blocked in the kernel.", RemedyKind::ReadStack},
    {Reason::DaemonRestarted, "{component}, {process}, restarted during the teardown.",
     RemedyKind::ReadDaemonLog},
    {Reason::NotNoticed, "The pod was deleted, but for a long time nothing on the node acted on it."},
    {Reason::SandboxNotStopped,
     "The containers have exited, but the runtime is slow to stop the pod's sandbox."},
    {Reason::PluginsNotCalled, "The sandbox has stopped, but the runtime was slow to call the CNI plugins."},
    {Reason::ShimNotExited, "The pod's cgroup is empty, but the pod's shim is slow to exit."},
    {Reason::CgroupNotRemoved,
     "The pod's cgroup is empty and not in use, but the kubelet is slow to remove it."},
    {Reason::PodNotDeleted,
     "Nothing of the pod is left on the node, but the kubelet is slow to delete the Pod object."},

    // SlowNetwork
    {Reason::SlowAdd,
     "The pod was deleted during its start, and the kubelet finishes starting a pod before it stops it. CNI "
     "plugin {culprit} {has not finished/was slow to finish} its ADD."},
    {Reason::FailedDel, "CNI plugin {culprit} {keeps failing/failed} its DEL with exit status {exitCode}."},

    // VolumeStuck
    {Reason::ImageVolume,
     "The pod's network has gone, but the runtime is slow to finish the stop. Its last step is to unmount "
     "image volume {culprit}, which fails while a process uses it."},

    // Unexplained
    {Reason::EventsLost,
     "No evidence explains the time in phase {culprit}. Some of the pod's events were lost."},
    {Reason::HiddenProcesses,
     "No evidence explains the time in phase {culprit}. Runtime class {runtimeClass} may hide its processes "
     "from the node's kernel."},
    {Reason::StillStarting,
     "No evidence explains the time in phase {culprit}. The pod was deleted during its start, and the "
     "kubelet "
     "finishes starting a pod before it stops it."},
    {Reason::PartlySeen,
     "No evidence explains the time in phase {culprit}. The agent did not see all of this teardown."},

    // What the API shows without an agent
    {Reason::ApiShowsKill,
     "It was killed. The API does not show whether it ignored its stop signal or was too slow.",
     RemedyKind::RunAgent},
    {Reason::ApiShowsOomKill, "The runtime reports that it was OOM-killed."},
    {Reason::ApiShowsLateStop, "The API does not show why the containers were reported as stopped so late.",
     RemedyKind::RunAgent},
    {Reason::ApiShowsLateCleanup,
     "The containers have stopped, but the kubelet has not finished its cleanup. A volume or a cgroup may "
     "still "
     "be in use.",
     RemedyKind::RunAgent},
    {Reason::ApiShowsRunning, "The Pod object was removed while its status showed running containers."},
    {Reason::ApiShowsNoNode, "The Node was deleted before the pod."},
    {Reason::NeverScheduled, "The pod never had a node, but finalizer {culprit} remains on the object."},

    // The causes of a node
    {Reason::NodeEmpty, "The node is empty, but finalizer {culprit} remains on the object."},
    {Reason::MachineOverdue,
     "The machine should have ended long ago, but finalizer {culprit} remains on the object."},
    {Reason::PodsLeftOnNode,
     "The Node was deleted while pods were running. Kubernetes removes them after 40 to 80 s, and then gives "
     "them 2 s to stop."},
    {Reason::SeveralBudgets,
     "Disruption budgets {budgets} select the same pod, so Kubernetes refuses to evict it.",
     RemedyKind::SeparateBudgets},
    {Reason::BudgetTooSmall,
     "Disruption budget {culprit} allows evicting only {limit} of its {count} pods on this node. The rest "
     "must "
     "wait until replacements are ready."},
    {Reason::NodeNotChosen,
     "Pod {pod} has the {markKind} {culprit}={value}, so {drainer} does not choose this node [until "
     "{until}|while the pod is there]."},
    {Reason::NoKnownDeadline,
     "Pod {pod} has the {markKind} {culprit}={value}, so {drainer} does not evict it. There is no deadline "
     "that "
     "ebbtrace can see, so it may wait until the pod ends."},
    {Reason::NoController, "Pod {pod} has no controller, so {drainer} does not choose this node.",
     RemedyKind::OptIn},
    {Reason::LocalStorage, "Pod {pod} has local storage, so {drainer} does not choose this node.",
     RemedyKind::OptIn},
    {Reason::CustomController,
     "Pod {pod} has a controller of the kind {kind}, so {drainer} does not choose this node.",
     RemedyKind::OptIn},
    {Reason::NewSystemPod,
     "Pod {pod} has no disruption budget, so {drainer} does not choose this node until the pod is an hour "
     "old.",
     RemedyKind::OptIn},
    {Reason::OptOutOverridden,
     "Pod {pod} has the {markKind} {culprit}={value}. {drainer} overrode that and deleted it, to meet the "
     "node's deadline of {deadline}.",
     RemedyKind::RaiseNodeDeadline},
    {Reason::BudgetOverridden,
     "{drainer} overrode disruption budget {culprit} and deleted the pod, to meet the node's deadline of "
     "{deadline}.",
     RemedyKind::RaiseNodeDeadline},
    {Reason::StillAttached,
     "The drainer stopped waiting, and ended the machine while PersistentVolume {volume} of driver {driver} "
     "was still attached."},
    {Reason::VolumeInUse,
     "The drainer waits for the detach of PersistentVolume {volume} of driver {driver}[, and {count} more]. "
     "The "
     "kubelet has not reported it as unstaged."},
    {Reason::NotUnstaged,
     "The Node was removed before its kubelet had unstaged PersistentVolume {volume} of driver {driver}. "
     "Kubernetes now waits six minutes before it detaches the volume, and so does the replacement pod.",
     RemedyKind::WaitForUnstage},

    // Waits
    {Reason::ListenerClosed,
     "{process} closed its listener[ at {durationMs}] and {waits/waited} for {count} connection{s} on "
     "{ports}[, idle for {idleMs}]."},
    {Reason::UnixClients,
     "{process} closed its Unix socket, and {waits/waited} for {count} connection{s} to it.",
     RemedyKind::LimitStreams},
    {Reason::HeldByChildren,
     "{process} {waits/waited} for {count} connection{s} on {ports} that its children {hold/held}[, idle for "
     "{idleMs}]."},
    {Reason::Streaming, "{process} {is/was} still sending on {count} connection{s} on {ports}.",
     RemedyKind::LimitStreams},
    {Reason::Polls,
     "The hook {polls/polled} {address}:{port}, and has connected {count} times.[ The pod still {has/had} "
     "{limit} "
     "of its clients' connections open.]",
     RemedyKind::LimitPolling},
    {Reason::Connecting, "{process} {waits/waited} to connect to {address}:{port}."},
    {Reason::NewChild,
     "{process} {waits/waited} for its child {child}, which it started after the signal, and which never got "
     "it."},
    {Reason::Sync,
     "{process} {waits/waited} for a sync of [the {type} mount {mountPoint}|a file system]"
     "[, which is served by {peer}]."},
    {Reason::DaemonSync, "{process} {waits/waited} for a sync of {itsMount}."},
    {Reason::DaemonUnmount, "{process} {waits/waited} for the unmount of {itsMount}."},
    {Reason::Sleep, "{process} {sleeps/slept}."},
    {Reason::KubeletSleep, "The kubelet runs the sleep."},

    // Harms
    {Reason::StillArriving,
     "{count} on {ports}; the last came {durationMs} after the deletion. More may have come after the pod's "
     "network had gone."},
    {Reason::CrossedClose,
     "{count} request{s} on {ports} {were} sent on an idle connection that the pod had just closed."},
    {Reason::BehindProxy,
     "Container {called} had closed {ports}, so {count} call{s} that [container {caller}|a proxy] made for "
     "its "
     "clients failed."},
    {Reason::BehindProxyOnSocket,
     "Container {called} had closed its Unix socket, and container {caller} still took at least {count} "
     "request{s} from its clients."},
    {Reason::CutBehindProxy,
     "{count} call{s} that [container {caller}|a proxy] made for its clients[ to {ports}] {were} closed "
     "unanswered."},
    {Reason::JobUnfinished, "The stop ended {process} before its Job had finished.",
     RemedyKind::LetJobFinish},
    {Reason::DiedOfSignal, "{process} has no handler, and died of {signal} in the middle of its work.",
     RemedyKind::FinishWork},
    {Reason::DiedIdle, "{process} has no handler, and died of {signal}. It showed no sign of work then.",
     RemedyKind::FinishWork},
    {Reason::GroupSignal,
     "{peer} sent {signal} to its whole process group, which ended the worker {process}[ and {others} more] "
     "in its task.",
     RemedyKind::SignalOnlyMain},
    {Reason::HookRefused, "The preStop request was refused, because nothing listens on {ports}."},
    {Reason::HookNotStarted,
     "The preStop command never started. Usually the image does not have that program."},
    {Reason::WorkerTimeout,
     "SIGKILL ended {child}[ and {others} more] [during its shutdown on {signal}|before it got the stop "
     "signal], "
     "{durationMs} after the stop signal and before the deadline.",
     RemedyKind::RaiseWorkerTimeout},

    // ProbeFailed
    {Reason::ProbeTooEarly,
     "The process was still starting. Nothing listened on {ports} yet when the {probe} probe gave up, after "
     "{durationMs}."},
    {Reason::ProbeWrongPort,
     "Nothing listens on {ports}, which the {probe} probe calls. The pod listens on port {listener}.",
     RemedyKind::FixProbePort},
    {Reason::ProbeOtherAddress,
     "The {probe} probe was refused, although the pod listens on {ports}. So it listens on another address, "
     "such as 127.0.0.1.",
     RemedyKind::ListenOnPodAddress},
    {Reason::ProbeListenerClosed, "The listener on {ports} had closed, so the {probe} probe was refused.",
     RemedyKind::KeepListening},
    {Reason::ProbeRefused, "The {probe} probe was refused on {ports}."},
    {Reason::ProbeQueueFull,
     "The accept queue of {ports} was full with {count} connection{s}, so the {probe} probe could not "
     "connect "
     "in {limit}s.",
     RemedyKind::AcceptFaster},
    {Reason::ProbeNotConnected, "The {probe} probe could not connect to {ports} in {limit}s."},
    {Reason::ProbeUnanswered, "The {probe} probe connected to {ports} and got no answer in {limit}s.",
     RemedyKind::FindHang},
    {Reason::ProbeClosed, "The server closed the {probe} probe's connection to {ports} without an answer."},
    {Reason::ProbeRejected,
     "The server answered the {probe} probe on {ports}, and the kubelet rejected the answer.",
     RemedyKind::FixHealthCheck},
    {Reason::ProbeCommandFailed, "The {probe} probe's command exited with status {exitCode}.",
     RemedyKind::FixHealthCheck},
    {Reason::ProbeCommandTimedOut, "The {probe} probe's command did not end in {limit}s.",
     RemedyKind::FindHang},

    // The other triggers and the harms of a restart
    {Reason::OutOfMemory, "The OOM killer killed {process}[, which used {size}].", RemedyKind::CheckMemory},
    {Reason::ContainerMemory,
     "The container reached its memory limit of {limitSize}, so the OOM killer killed {process}"
     "[, which used {size}]."},
    {Reason::PodMemory,
     "The pod reached its memory limit of {limitSize}, so the OOM killer killed {process}[, which used "
     "{size}].",
     RemedyKind::RaisePodMemoryLimit},
    {Reason::NodeMemory,
     "The node had no memory left for pods, so the OOM killer killed {process}[, which used {size}]. Neither "
     "the "
     "container nor the pod had reached a limit.",
     RemedyKind::RaiseMemoryRequest},
    {Reason::PostStartFailed,
     "The postStart hook failed[ with exit status {exitCode}], so the kubelet stopped the container.",
     RemedyKind::RepairPostStart},
    {Reason::WhileDown, "{count} on {ports} came while the container was down."},

    // NoReadyReplica
    {Reason::OldPodServed,
     "{workload} had no ready pod for {durationMs}, but the old pod got its stop signal only after that. "
     "kube-proxy "
     "goes on using such a pod. Some ingress controllers and load balancers do not."},
    {Reason::EndNotSeen, "{workload} had no ready pod for at least {durationMs}. The end was not seen."},

    // Replacement
    {Reason::AwaitsCreation,
     "The replacement {does/did} not exist yet[, while pod {pod} {is/was} terminating].",
     RemedyKind::RelaxBudget},
    {Reason::AwaitsNode, "Pod {pod} must become ready, and {waits/waited} for a node[: {error}].",
     RemedyKind::AddCapacity},
    {Reason::AwaitsVolume, "Pod {pod} must become ready, and {waits/waited} for a volume[: {error}].",
     RemedyKind::CheckAttach},
    {Reason::AwaitsImage, "Pod {pod} must become ready, and {waits/waited} for an image[: {error}].",
     RemedyKind::CheckImagePull},
    {Reason::AwaitsInit,
     "Pod {pod} must become ready, and {waits/waited} for its init container {container}.",
     RemedyKind::ShortenStart},
    {Reason::AwaitsStart,
     "Pod {pod} must become ready, and {waits/waited} for the kubelet to start it[: {error}]."},
    {Reason::AwaitsReadiness,
     "Pod {pod} must become ready, and {waits/waited} for [the {probe} probe of container {container}|its "
     "readiness gates].",
     RemedyKind::ShortenStart},
    {Reason::KeepsCrashing,
     "Pod {pod} must become ready, but its container {container} {keeps/kept} exiting.",
     RemedyKind::FixReplacement},

    // The risks in a workload's spec
    {Reason::OnlyReplica, "It has one replica behind Service {service}, so a drain leaves that with no pod."},
    {Reason::OnOneNode, "All {count} replicas are on node {node}, so they depend on that one node.",
     RemedyKind::SpreadReplicas},
    {Reason::NoSleep,
     "Service {service} selects its pods, and they have no preStop sleep. Clients can still come after the "
     "listener has closed."},
    {Reason::SleepsDiffer,
     "Container {caller} sleeps {seconds}s and container {called} sleeps {limit}s, so {called} stops while "
     "{caller} still serves.",
     RemedyKind::AlignSleeps},
    {Reason::SleepOutlastsGrace,
     "Its preStop sleep of {seconds}s uses up the grace period of {limit}s, so the shutdown gets only 2s.",
     RemedyKind::LeaveTimeAfterSleep},
    {Reason::SleepFillsGrace,
     "Its preStop sleep of {seconds}s leaves the shutdown almost none of the grace period of {limit}s.",
     RemedyKind::LeaveTimeAfterSleep},
    {Reason::BudgetNeverAllows,
     "Disruption budget {culprit} needs {limit} healthy of {count} pod{s}, so it can never allow an "
     "eviction.",
     RemedyKind::AllowDisruption},

    // The advice on traffic, and the caveats of a remedy
    {Reason::SleepTooLong,
     "The preStop sleep of {seconds}s is far longer than this traffic needed. {limit}s would have been "
     "enough."},
    {Reason::LimitedByShutdown,
     "A longer terminationGracePeriodSeconds would not help, because the kubelet's shutdownGracePeriod "
     "limits it "
     "during a node shutdown."},
    {Reason::LimitedByKubelet,
     "A longer terminationGracePeriodSeconds would not help, because the kubelet sets its own limit when it "
     "stops "
     "a pod, such as evictionMaxPodGracePeriod."},
    {Reason::LimitedByRequest,
     "A longer terminationGracePeriodSeconds would not help, because [{drainer}|the delete request] allowed "
     "only "
     "{seconds} s of the pod's {limit} s."},
    {Reason::OverHalfOfGrace,
     "It used over half of its grace period. If it needs that time, set terminationGracePeriodSeconds to "
     "{seconds}."},
    {Reason::OverExpected,
     "It passed the time in the annotation ebbtrace.io/expected-shutdown. If it needs that time, raise the "
     "annotation to {seconds}s."},
    {Reason::NothingInProgress,
     "Nothing was in progress for 5s or more. If it needs that time, set the annotation "
     "ebbtrace.io/expected-shutdown to {seconds}s."},

    // This stands for the facts that a WorkloadHistory and an Event leave out.
    {Reason::OnlyInRecord, "The details may name another namespace, so only the pod's record has them."},
});
static_assert(hasOneRowForEachKey(kReasons), "each Reason needs exactly one row in kReasons");

}  // namespace ebb::diagnosis
