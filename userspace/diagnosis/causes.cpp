#include "diagnosis/causes.h"

#include <sys/wait.h>

#include <cstring>

#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

std::string_view fixFor(Code code) {
  switch (code) {
    case Code::SignalIgnored:
      return "Handle the signal, run the program under a small init such as tini, or set the image's "
             "STOPSIGNAL to one that it handles. A longer grace period only adds to the wait.";
    case Code::SignalNotForwarded:
      return "Start the program with `exec`, so that it replaces the wrapper; or run it in the background, "
             "forward the signal from a trap, and `wait`.";
    case Code::EvictionBlocked:
      return "Make the budget's other pods healthy, add a replica, or relax the budget.";
    case Code::SlowHook:
      return "Shorten the preStop hook or give it a time-out: it spends the same grace period as the "
             "shutdown.";
    case Code::SlowShutdown:
      return "Shorten the shutdown, or set terminationGracePeriodSeconds from this measurement.";
    case Code::KilledAtDeadline:
      return "Shorten the shutdown or raise terminationGracePeriodSeconds: work in flight was cut off.";
    case Code::NodeUnreachable:
      return "Confirm that the machine is powered off, then taint its Node "
             "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute. Until then its processes may run.";
    case Code::NodeDeletedUndrained:
      return "Drain a node before deleting it: pods left on it get 2 s in place of their grace period.";
    case Code::Finalizer:
      return "Repair the controller that owns the finalizer. A forced delete does not bypass it.";
    case Code::VolumeStuck:
      return "Stop whatever holds the mount, and keep the CSI plugin on the node until last. Never delete "
             "the directory: the volume's data is in it.";
    case Code::RuntimeStalled:
      return "Read the container runtime's log; restart or upgrade it, and check that no security profile "
             "denies it signals.";
    case Code::SlowNetwork:
      return "Check the CNI's agent on this node, and keep it running until the node's other pods have gone.";
    case Code::BlockedInKernel:
      return "Restore the storage or server that the stack waits on. A forced delete only hides the process.";
    case Code::ForceDeletedAlive:
      return "Look for a replacement that runs beside it, and delete without --force.";
    case Code::KubeletLate:
      return "Check the load and the log of the kubelet, and that the container runtime answers it.";
    case Code::CgroupHeld:
      return "Stop that process, or move it to another cgroup.";
    case Code::PidNamespaceHeld:
      return "Make the parent reap the task: continue it if it is stopped, or end it.";
    case Code::SlowExit:
      return "Wait: freeing memory takes about 100 ms a GiB. Huge pages make it faster.";
    case Code::OomKilled:
      return "Raise the container's memory limit, or allocate less while shutting down.";
    case Code::Frozen:
      return "Thaw the cgroup (cgroup.freeze, or freezer.state on cgroup v1), and find out what froze it.";
    case Code::Unexplained:
      break;
  }
  return "Read the logs of the kubelet and the container runtime for this time.";
}

}  // namespace

Cause causeOf(Code code, Basis basis, std::string_view detail, std::string_view culprit) {
  return {.code = code,
          .basis = basis,
          .detail = truncated(detail, kMaxText),
          .fix = std::string(fixFor(code)),
          .culprit = truncated(culprit, kMaxText)};
}

Cause nodeUnreachable() {
  return causeOf(Code::NodeUnreachable, Basis::Inferred,
                 "Neither the kubelet nor an agent is heard from. Processes may still run there.");
}

Cause finalizerHolds(const std::vector<std::string>& finalizers, std::string_view situation) {
  const std::string names = join(finalizers, ", ");
  return causeOf(Code::Finalizer, Basis::Observed,
                 fmt::format("{}; finalizer {} holds the object.", situation, names), names);
}

Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready) {
  const std::string others = unready.empty() ? "" : fmt::format(" Not ready: {}.", join(unready, ", "));
  return causeOf(Code::EvictionBlocked, Basis::Inferred,
                 fmt::format("Disruption budget {} allows no eviction: it needs {} healthy and has {}.{}",
                             budget, desired, healthy, others),
                 budget);
}

Cause evictionAmbiguous(const std::vector<std::string>& budgets) {
  Cause cause =
      causeOf(Code::EvictionBlocked, Basis::Inferred,
              fmt::format("Disruption budgets {} select the same pod, and Kubernetes evicts no such pod.",
                          join(budgets, " and ")),
              budgets.front());
  cause.fix = "Narrow their selectors, so that one budget selects each pod.";
  return cause;
}

std::string signalName(uint32_t number) {
  const char* name = ::sigabbrev_np(static_cast<int>(number));
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{}", name);
}

std::string named(const Process& process) {
  return process.pid == 0 ? "the main process" : fmt::format("{} (pid {})", process.comm, process.pid);
}

int32_t exitCodeOf(uint32_t waitStatus) {
  const auto status = static_cast<int>(waitStatus);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace ebb::diagnosis
