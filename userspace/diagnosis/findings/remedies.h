// Defines the table of remedies. Their sentences can use the facts of the finding; see wording.h.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

struct RemedyInfo {
  RemedyKind key;
  std::string_view fix;
};

inline constexpr auto kRemedies = std::to_array<RemedyInfo>({
    {RemedyKind::NoneAnnotated, "None is needed. The pod's annotation allows {durationMs}."},
    {RemedyKind::NoneSleep, "None is needed. The sleep gives load balancers time to stop sending requests."},
    {RemedyKind::NoneRoutine, "None is needed. This step is taking its usual time."},
    {RemedyKind::NoneFinishing,
     "None is needed. The grace period is for finishing work, and it leaves enough room."},
    {RemedyKind::NoneIgnored,
     "None is needed. The pod's annotation ebbtrace.io/ignore has the entry {entry}."},
    {RemedyKind::NoneMonitor, "None is needed. These are scrapes or health checks, and no sleep would help."},
    {RemedyKind::NoneNoService, "None is needed, because no Service for clients selects these pods."},
    {RemedyKind::NoneApplied,
     "The running pods already have the fix. Roll them again to confirm that it works."},

    // These change the pod's spec.
    {RemedyKind::AddSleep,
     "Keep serving until traffic stops: add a preStop sleep of at least {seconds}s[ to {containers}], then "
     "finish open requests."},
    {RemedyKind::RaiseGracePeriod,
     "Shorten the shutdown, or raise terminationGracePeriodSeconds if it needs the time."},
    {RemedyKind::KeepReplica,
     "Keep another pod ready: run two or more replicas with a disruption budget, and roll them with "
     "RollingUpdate. "
     "Until then, no preStop sleep prevents this."},
    {RemedyKind::SpreadReplicas,
     "Add a disruption budget with maxUnavailable: 1, and spread the pods with topologySpreadConstraints."},
    {RemedyKind::AlignSleeps,
     "Give container {called} a preStop sleep of {seconds}s too, or make it a native sidecar."},
    {RemedyKind::LeaveTimeAfterSleep,
     "Raise terminationGracePeriodSeconds to the sleep plus the time that the shutdown needs."},
    {RemedyKind::ShortenStart,
     "Make the pod ready sooner: shorten its start, and its probes' delay and period. Or let the budget "
     "allow more disruptions."},
    {RemedyKind::RaiseCpuRequest,
     "Raise the container's CPU request, which decides its share of a busy node."},
    {RemedyKind::SetStopSignal,
     "{server} stops gracefully on {stopSignal}. Add `STOPSIGNAL {stopSignal}` to the image, or let `ebb "
     "fix` send it "
     "from the preStop hook."},
    {RemedyKind::SignalOnlyMain,
     "Signal only the main process, and let it stop its workers. For dumb-init, set DUMB_INIT_SETSID=0. For "
     "tini, "
     "remove -g."},
    {RemedyKind::LetJobFinish,
     "If activeDeadlineSeconds ended the Job, raise it. Otherwise keep drains away from it, or let it save "
     "its "
     "progress on the stop signal."},
    {RemedyKind::LimitPolling,
     "Find out why the hook's condition is never met, and give its loop a limit, as in `for i in $(seq 20); "
     "do CHECK "
     "&& break; sleep 1; done`. A longer grace period only makes the wait longer."},
    {RemedyKind::UseNativeSidecar,
     "Make the container that is called a native sidecar: move it to initContainers, with restartPolicy "
     "Always."},
    {RemedyKind::RaiseMemoryLimit,
     "Raise the container's memory limit, or use less memory. If its use keeps growing, a higher limit only "
     "delays the kill."},
    {RemedyKind::RaisePodMemoryLimit,
     "Raise the pod's memory limit. Its containers share it with its emptyDir volumes in memory, whose files "
     "outlast a restart."},
    {RemedyKind::RaiseMemoryRequest,
     "Set the memory requests of this container and its neighbours to what they use, so that the scheduler "
     "leaves room for them."},
    {RemedyKind::AllowStartup,
     "Give the container {seconds}s to start, with a startup probe that allows so many failures. If it never "
     "starts, `kubectl logs --previous` says why."},
    {RemedyKind::AllowStartupAndAnswer,
     "It has never passed this probe. Give it {seconds}s to start, with a startup probe that allows so many "
     "failures, and raise timeoutSeconds in case the check itself is slow."},
    {RemedyKind::RaiseProbeTimeout,
     "The program was slow, but went on working. Raise the probe's timeoutSeconds to {seconds}."},
    {RemedyKind::RaiseCpuLimitOrTimeout, "Raise the CPU limit, or the probe's timeoutSeconds to {seconds}."},
    {RemedyKind::RaiseProbeGracePeriod,
     "Shorten the shutdown, or raise the probe's own terminationGracePeriodSeconds if it needs the time."},
    {RemedyKind::FixProbePort, "Point the probe at the port on which the server listens."},
    {RemedyKind::RepairPostStart,
     "Repair the postStart hook. The pod's FailedPostStartHook Event has its error. The hook can run before "
     "the "
     "main process is ready, so it may have to wait for that."},
    {RemedyKind::PreventRestart, "Remove the cause of the restart. No change to the shutdown would help."},
    {RemedyKind::RaiseCpuLimit, "Raise or remove the CPU limit, or do less work during the shutdown."},
    {RemedyKind::ShortenHook,
     "Shorten the preStop hook or give it a time-out, because the hook and the shutdown share one grace "
     "period."},
    {RemedyKind::ShortenPostStart,
     "Shorten the postStart hook or give it a time-out. The grace period does not limit it."},
    {RemedyKind::RepairHook,
     "Repair the preStop hook, because the stop signal follows at once when it fails. For a plain delay, use "
     "the "
     "sleep action, which needs no program in the image."},

    // These change the image or the program.
    {RemedyKind::HandleSignalOrUseInit,
     "Handle the signal, or set the image's STOPSIGNAL to a signal that it handles. A small init such as "
     "tini also "
     "ends the program, but abandons its work in progress. A longer grace period only makes the wait "
     "longer."},
    {RemedyKind::FinishWork,
     "Handle the stop signal: take no more work, finish what has begun, and then exit."},
    {RemedyKind::ChangeSetting, "In {server}, {setting}."},
    {RemedyKind::CloseHandles,
     "Close what is still open when the shutdown ends, or exit explicitly. A longer grace period will not "
     "help."},
    {RemedyKind::EndThread,
     "Tell the other thread to end before you join it, or give the wait a time-out. A longer grace period "
     "will not help."},
    {RemedyKind::LimitStreams,
     "Close sessions and streams that never end when the stop signal arrives. Raise the grace period only "
     "for "
     "answers that do end, such as downloads."},
    {RemedyKind::HandleSignal,
     "Handle the signal in that program, or set the image's STOPSIGNAL to a signal that it handles. A longer "
     "grace period only makes the wait longer."},
    {RemedyKind::ExecProgram,
     "Start the program with `exec`, so that it replaces the wrapper. If the script must stay, pass the "
     "signal on "
     "and wait inside the trap: `PROGRAM & pid=$!; trap 'kill $pid; wait $pid' TERM; wait`."},
    {RemedyKind::ExecPipeline,
     "`exec` has no effect in a pipeline. Start the reader in the background on a named pipe, and `exec` the "
     "program with its output sent there: `mkfifo /tmp/out; READER </tmp/out & exec PROGRAM >/tmp/out`."},
    {RemedyKind::ExecServer,
     "Make the server the main process: start it directly or with `exec`. If a script must stay, pass the "
     "signal "
     "on and wait inside the trap: `PROGRAM & pid=$!; trap 'kill $pid; wait $pid' TERM; wait`."},
    {RemedyKind::ShortenShutdown, "Shorten the shutdown."},
    {RemedyKind::ShortenDelay,
     "Shorten or remove the delay. If it is needed, allow for it in the grace period and in the annotation "
     "ebbtrace.io/expected-shutdown."},
    {RemedyKind::ReduceWork,
     "Do less work during the shutdown. If the work is needed, allow for it in the grace period and in the "
     "annotation ebbtrace.io/expected-shutdown."},
    {RemedyKind::FinishRequests,
     "On the stop signal, close the listener and finish the open requests before the process exits."},
    {RemedyKind::EndKeepAlive,
     "A longer sleep would not help, because these clients keep their connections. During the stop, answer "
     "with "
     "`Connection: close` or GOAWAY for a few seconds before closing the connections that are left."},
    {RemedyKind::ExitInTime,
     "Make the server stop by itself before its grace period ends. These clients came after SIGKILL, so no "
     "sleep would help."},
    {RemedyKind::CloseConnections,
     "Close idle connections when the stop signal arrives, or put a time limit on the shutdown. A longer "
     "grace period will not help."},
    {RemedyKind::LimitCalls,
     "Give calls to that address a short time-out, or stop this pod before the service that it calls."},
    {RemedyKind::SignalChild,
     "Send the stop signal to the child before you wait for it, or put a time limit on the wait."},
    {RemedyKind::RaiseWorkerTimeout,
     "Raise the time-out after which the supervisor kills its workers, such as stopwaitsecs or "
     "graceful_timeout, "
     "to just below the grace period."},
    {RemedyKind::FixCrash,
     "Fix the crash in the program's shutdown. Its last log lines or its core dump show where it is."},

    {RemedyKind::ListenOnPodAddress,
     "Make the server listen on 0.0.0.0 or ::, or use a command as the probe."},
    {RemedyKind::KeepListening,
     "Read `kubectl logs --previous` to see why the server stopped listening while its container went on."},
    {RemedyKind::AcceptFaster,
     "The server takes connections more slowly than they come. Add workers or replicas, or probe a port that "
     "has a thread of its own."},
    {RemedyKind::FindHang,
     "Find out why it stops answering, for example with a thread dump. Nothing shows that it would have "
     "recovered, so a longer time-out may only delay the restart."},
    {RemedyKind::FixHealthCheck,
     "Read the pod's Unhealthy Events for the check's own error. A liveness check should test only its own "
     "process, because a restart does not mend what that depends on."},
    {RemedyKind::ReadProbeEvents, "Read the pod's Unhealthy Events, which have the probe's own error."},

    // These are done on the node.
    {RemedyKind::CheckMemory, "Read the node's kernel log to see which memory limit was reached."},
    {RemedyKind::RestoreStorage,
     "Restore the storage or server that the thread waits for. A forced delete removes the Pod object, but "
     "the "
     "process stays."},
    {RemedyKind::CheckStorage,
     "Check that storage and its server, or write the data earlier so that less is left for the shutdown."},
    {RemedyKind::Thaw,
     "Thaw the cgroup (cgroup.freeze, or freezer.state on cgroup v1), and find out what froze it."},
    {RemedyKind::Reap, "Make the parent process reap the task: send it SIGCONT if it is stopped, or end it."},
    {RemedyKind::Wait,
     "Wait. The kernel needs about 100 ms to free each GiB of memory, and less with huge pages."},
    {RemedyKind::CheckKubelet,
     "Check the kubelet's load and log, and check that the container runtime answers it."},
    {RemedyKind::CheckRuntime,
     "Read the container runtime's log, and restart or upgrade the runtime. Check that no security profile "
     "stops "
     "it from sending signals."},
    {RemedyKind::ResumeDaemon,
     "Find out what stopped that process: SIGSTOP, a debugger or the cgroup freezer. SIGCONT resumes it "
     "after "
     "SIGSTOP."},
    {RemedyKind::StartDaemon,
     "Start its service if it is still down, and read its log to see why it exited."},
    {RemedyKind::ReadDaemonLog, "Read its log to see why it restarted."},
    {RemedyKind::ReadStack, "Read /proc/{tid}/stack on the node to see what that thread waits for."},
    {RemedyKind::CheckSnapshotDisk,
     "Check the disk that holds the runtime's snapshots. An unmount first writes that disk's dirty pages, so "
     "move "
     "heavy writes from containers' root file systems to volumes."},
    {RemedyKind::CheckImagePull,
     "Check the pod's Events for the image pull. Repair the registry or the path to it, or use a smaller "
     "image."},
    {RemedyKind::CheckCni,
     "Check the CNI agent on this node, and keep it running until the node's other pods are deleted."},
    {RemedyKind::ReleaseAddress,
     "Repair the CNI agent on this node. The pod's address may still be reserved, so look for it in the "
     "CNI's address store, and release it there."},
    {RemedyKind::ReleaseMount,
     "Stop the process that holds the mount, and keep the CSI plugin running until the node's other pods are "
     "deleted. Never delete the directory, because it contains the volume's data."},
    {RemedyKind::EmptyCgroup, "Stop that process, or move it to another cgroup."},
    {RemedyKind::CheckDraDriver,
     "Check the DRA driver of the pod's resource claims, and keep it running until the node's other pods are "
     "deleted."},
    {RemedyKind::ReadNodeLogs, "Read the logs of the kubelet and the container runtime for this period."},
    {RemedyKind::RunAgent,
     "Check that ebb-agent runs on the node. Only the kernel shows whether a process ignored its signal, was "
     "slow to "
     "shut "
     "down, or was stuck."},

    // These are done in the cluster or the cloud.
    {RemedyKind::RepairFinalizer,
     "Repair the controller that owns the finalizer. A forced delete does not bypass it."},
    {RemedyKind::AvoidForce,
     "Check whether a replacement pod runs at the same time as the old processes. Next time, delete without "
     "--force."},
    {RemedyKind::DrainFirst,
     "Drain a node before you delete it. Pods that are left on it get 2 s instead of their grace period."},
    {RemedyKind::RemoveOptOut,
     "Wait for the pod to end. If it may be interrupted, remove that annotation or label. To limit such "
     "waits, "
     "give the node a deadline in its drainer's settings."},
    {RemedyKind::RaiseNodeDeadline,
     "Make the NodePool's terminationGracePeriod longer than the pod's grace period plus the time for which "
     "the pod needs protection."},
    {RemedyKind::OptIn, "Give the pod the {markKind} {culprit}={value}, if it may be evicted."},
    {RemedyKind::RelaxBudget, "Make the budget's other pods healthy, add a replica, or relax the budget."},
    {RemedyKind::AllowDisruption,
     "Set the budget's maxUnavailable to 1 or more, or run more replicas than its minAvailable."},
    {RemedyKind::AddCapacity,
     "Add a node that the replacement fits before the drain, or loosen the rule that the scheduler names."},
    {RemedyKind::CheckAttach,
     "Read the replacement's Events. Its volume must exist, and must first be detached from the old node."},
    {RemedyKind::ReadPodEvents, "Read the replacement's Events with `kubectl describe pod`."},
    {RemedyKind::FixReplacement,
     "Read the replacement's log with `kubectl logs --previous`, and repair it or roll it back."},
    {RemedyKind::SeparateBudgets, "Change the budgets' selectors, so that only one budget selects each pod."},
    {RemedyKind::ReleaseVolume,
     "Stop any pod on the node that uses the volume. Then read the log of the driver's controller, and check "
     "that "
     "its node plugin is still running."},
    {RemedyKind::WaitForUnstage,
     "Before the machine is ended, wait until the Node's status.volumesInUse is empty, and keep the CSI node "
     "plugin running until then."},
    {RemedyKind::CheckMachine, "Check the machine's state in the cloud, and read the drainer's log."},
    {RemedyKind::TaintOutOfService,
     "Confirm that the machine is powered off, then add the taint "
     "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute to its Node. Until the machine is off, its "
     "processes may still run."},
});
static_assert(hasOneRowForEachKey(kRemedies), "each RemedyKind needs exactly one row in kRemedies");

}  // namespace ebb::diagnosis
