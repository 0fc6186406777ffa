// Decides why a container was slow to stop.
#include <algorithm>
#include <array>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"

namespace ebb::diagnosis {
namespace {

// Returns whether the main process only exists to run another program. A server that stops its workers
// through a pipe is not a wrapper.
bool isWrapper(const ContainerMilestones& container) {
  static constexpr std::array<std::string_view, 13> kWrappers{"sh",   "ash",  "bash",      "dash",      "ksh",
                                                              "zsh",  "tini", "dumb-init", "catatonit", "npm",
                                                              "yarn", "su",   "sudo"};
  const std::string& comm = container.main.comm;
  const bool waitsForSignals = container.signal.disposition == Disposition::Default;
  return waitsForSignals || comm.ends_with(".sh") ||
         std::ranges::count(kWrappers, comm.substr(0, comm.find(' '))) > 0;
}

class Shutdown {
 public:
  Shutdown(const PodMilestones& milestones, const ContainerMilestones& container, BootTime to)
      : milestones_(milestones),
        container_(container),
        signal_(signalName(container.signal.number)),
        inspections_(milestones.inspectionsIn(*container.signalled, to)),
        basis_(container.signalSeen ? Basis::Observed : Basis::Inferred) {}

  // The most specific explanation comes first.
  [[nodiscard]] std::optional<Cause> explain() const {
    if (container_.oomKilled)
      return causeOf(Code::OomKilled, Basis::Observed,
                     fmt::format("The OOM killer killed {} during its shutdown.", main()));
    if (auto cause = kernelCause(inspections_, container_.id, container_.signal.number)) return cause;
    if (container_.signal.fate == Fate::Unknown) return std::nullopt;
    if (auto cause = signalIgnored()) return cause;
    if (auto cause = signalNotForwarded()) return cause;
    // Without an inspection, a signal that was read from a signalfd looks the same as one that stayed
    // blocked.
    if (container_.signal.fate == Fate::Blocked && container_.killed && inspections_.empty())
      return std::nullopt;
    if (container_.killed) {
      return causeOf(
          Code::KilledAtDeadline, basis_,
          fmt::format("{} received {}, but did not exit before SIGKILL ({}).", main(), signal_, grace()));
    }
    return causeOf(Code::SlowShutdown, basis_,
                   fmt::format("{} received {} and {}.", main(), signal_,
                               container_.exited ? "was slow to exit" : "has not exited yet"));
  }

 private:
  [[nodiscard]] std::string main() const { return named(container_.main); }

  [[nodiscard]] std::string grace() const {
    if (milestones_.stoppedByKubelet()) return "the kubelet chose how long to wait";
    return milestones_.graceSeconds() == 0
               ? "a forced delete allows 2 s"
               : fmt::format("the grace period is {} s", milestones_.graceSeconds());
  }

  [[nodiscard]] std::string ending() const {
    return container_.killed ? fmt::format(" SIGKILL ended it ({}).", grace()) : "";
  }

  // Returns why the signal has no effect on the main process, or nothing if it has one.
  [[nodiscard]] std::optional<std::string_view> whyIgnored() const {
    const Signal& signal = container_.signal;
    if (signal.fate == Fate::Ignored) {
      return signal.disposition == Disposition::Ignore ? "is set to ignore"
                                                       : "is PID 1 and has no handler for";
    }
    const Thread* thread = lastSeen(inspections_, container_.main.pid);
    const bool unread = thread != nullptr && hasSignal(thread->pending & thread->blocked, signal.number);
    return unread ? std::optional<std::string_view>("blocks and never reads") : std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> signalIgnored() const {
    const KernelEvent* forward = container_.forward;
    if (forward != nullptr && forward->signal && forward->process && forward->signal->fate == Fate::Ignored) {
      return causeOf(Code::SignalIgnored, basis_,
                     fmt::format("{} forwarded {} to {}, which ignores it.{}", main(), signal_,
                                 named(*forward->process), ending()));
    }
    const auto why = whyIgnored();
    if (!why) return std::nullopt;
    if (const auto& child = container_.signal.child; child && forward == nullptr) {
      return causeOf(Code::SignalNotForwarded, basis_,
                     fmt::format("{} {} {}, so its child {} never got it.{}", main(), *why, signal_,
                                 named(*child), ending()));
    }
    return causeOf(Code::SignalIgnored, basis_, fmt::format("{} {} {}.{}", main(), *why, signal_, ending()));
  }

  [[nodiscard]] std::optional<Cause> signalNotForwarded() const {
    const auto& child = container_.signal.child;
    if (!child || container_.forward != nullptr || !container_.signalSeen) return std::nullopt;
    if (container_.signal.fate == Fate::Fatal) {
      return causeOf(Code::SignalNotForwarded, basis_,
                     fmt::format("{} died of {}. Its child {} never got it, and was killed without warning.",
                                 main(), signal_, named(*child)));
    }
    // If a wrapper's trap runs, the wrapper starts a process or exits. If it only keeps waiting, it does
    // neither.
    if (!isWrapper(container_) || inspections_.empty() || (container_.exited && !container_.killed))
      return std::nullopt;
    const auto& threads = inspections_.back().threads;
    const bool childRuns = std::ranges::count(threads, child->pid, &Thread::tid) > 0;
    const bool startedMore = std::ranges::any_of(threads, [&](const Thread& t) {
      return t.parent.pid == container_.main.pid && t.startedAt > *container_.signalled;
    });
    if (!childRuns || startedMore) return std::nullopt;
    return causeOf(Code::SignalNotForwarded, Basis::Inferred,
                   fmt::format("{} received {} but kept waiting for its child {}, which never got it.{}",
                               main(), signal_, named(*child), ending()));
  }

  const PodMilestones& milestones_;
  const ContainerMilestones& container_;
  std::string signal_;
  Inspections inspections_;
  Basis basis_;
};

Cause slowHook(const ContainerMilestones& container) {
  const Hook& hook = container.hook;
  std::string what = "Its preStop command runs";
  if (hook.kind == HookKind::HttpGet) what = "Its preStop httpGet waits for an answer";
  if (hook.sleepSeconds > 0) what = fmt::format("Its preStop hook sleeps {} s", hook.sleepSeconds);
  const bool outlasted = container.hookSeen && container.signalled &&
                         container.hookEnded.value_or(BootTime::max()) > container.signalled;
  return causeOf(
      Code::SlowHook, container.hookSeen ? Basis::Observed : Basis::Inferred,
      what + (outlasted ? ", and it used up the grace period." : " before the stop signal is sent."));
}

bool isOfDaemon(const Cause& cause) {
  return (cause.code == Code::KubeletLate || cause.code == Code::RuntimeStalled) && !cause.culprit.empty();
}

// Returns the latest time at which the runtime should have sent SIGKILL.
BootTime deadlineOf(const PodMilestones& milestones, const ContainerMilestones& container) {
  const auto grace = std::chrono::seconds(milestones.graceSeconds() > 0 ? milestones.graceSeconds()
                                                                        : milestones.first->pod.graceSeconds);
  return std::max(container.hookStarted.value_or(*container.signalled) + grace,
                  *container.signalled + kMinGrace);
}

std::optional<Cause> missingKill(const PodMilestones& milestones, const ContainerMilestones& container,
                                 const Attribution& late, const Thresholds& thresholds) {
  const Inspections inspections = milestones.inspectionsIn(late.from, late.to);
  // SIGKILL may have been sent without the agent seeing it, and be pending on a task that cannot act on it.
  if (milestones.lostEvents || kernelCause(inspections, container.id, SIGKILL)) return std::nullopt;
  const Thread* leader = lastSeen(inspections, container.main.pid);
  if (leader != nullptr && leader->state == ThreadState::Zombie &&
      late.to - late.from >= thresholds.workload) {
    return causeOf(Code::RuntimeStalled, Basis::Observed,
                   fmt::format("The main thread of {} has exited, but other threads still run. The runtime "
                               "treats it as stopped, and sends no SIGKILL.",
                               named(container.main)));
  }
  if (late.to - late.from < thresholds.platform) return std::nullopt;
  // The runtime also gives up the stop when the kubelet that asked for it exits.
  if (auto fault = daemonFaultIn(milestones, *container.signalled, late.to)) return fault;
  return causeOf(
      Code::RuntimeStalled, Basis::Inferred,
      fmt::format("The grace period ended, but the runtime sent no SIGKILL to {}.", named(container.main)));
}

void attributeShutdown(const PodMilestones& milestones, const ContainerMilestones& container,
                       const Thresholds& thresholds, std::vector<Attribution>& attributions) {
  // The shutdown ended before the agent started, so nothing is known about it.
  if (!container.signalSeen && container.ended() == container.signalled) return;
  Attribution attribution{*container.signalled, container.ended().value_or(milestones.end)};
  if (Attribution late{deadlineOf(milestones, container), attribution.to}; late.from < late.to) {
    late.cause = missingKill(milestones, container, late, thresholds);
    if (late.cause) {
      attribution.to = late.from;
      attributions.push_back(std::move(late));
    }
  }
  const bool cutOff =
      container.killed || container.oomKilled ||
      (container.signal.fate == Fate::Fatal && container.signal.child && container.signalSeen);
  if (cutOff || attribution.to - attribution.from >= thresholds.workload) {
    attribution.cause = Shutdown(milestones, container, attribution.to).explain();
    if (!attribution.cause) return;
  }
  attributions.push_back(std::move(attribution));
}

}  // namespace

std::vector<Attribution> containerCauses(const PodMilestones& milestones,
                                         const ContainerMilestones& container, const Thresholds& thresholds) {
  std::vector<Attribution> attributions;
  const Moment ended = container.ended();
  if (container.hookStarted) {
    Attribution& hook = attributions.emplace_back(
        Attribution{*container.hookStarted, container.signalled.value_or(ended.value_or(milestones.end))});
    // After its hook, a sidecar waits for other containers to stop. The hook did not cause that wait.
    if (container.hookEnded && *container.hookEnded + thresholds.workload < hook.to)
      hook.to = *container.hookEnded;
    if (hook.to - hook.from >= thresholds.workload) {
      hook.cause = kernelCauseOrShim(milestones, milestones.inspectionsIn(hook.from, hook.to), container.id);
      // A hook of unknown length that was not seen is only one possible reason for the delay.
      if (!hook.cause && !container.hookSeen && container.hook.kind != HookKind::Sleep)
        hook.cause = daemonFaultIn(milestones, hook.from, hook.to);
      if (!hook.cause) hook.cause = slowHook(container);
    }
  }
  if (container.signalled) {
    attributeShutdown(milestones, container, thresholds, attributions);
  } else if (container.oomKilled) {
    attributions.push_back(
        {*ended, *ended,
         causeOf(Code::OomKilled, Basis::Observed,
                 fmt::format("The OOM killer killed {} before its stop signal.", named(container.main)))});
  }
  if (ended) {
    Attribution dying{*ended, container.emptied.value_or(milestones.end)};
    const bool overdue = dying.to - dying.from >= thresholds.platform;
    if (overdue)
      dying.cause =
          kernelCauseOrShim(milestones, milestones.inspectionsIn(dying.from, dying.to), container.id);
    if (!overdue || dying.cause) attributions.push_back(std::move(dying));
  }
  for (Attribution& attribution : attributions) {
    if (attribution.cause && !isOfDaemon(*attribution.cause)) attribution.cause->container = container.name;
  }
  return attributions;
}

}  // namespace ebb::diagnosis
