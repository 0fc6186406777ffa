// Decides why a container's processes were slow to act on the stop signal. It follows the signal through
// wrappers to the process that had to act on it.
#include <algorithm>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/waits.h"
#include "diagnosis/pod/wrappers.h"
#include "ebb/bpf/limits.h"

namespace ebb::diagnosis {
namespace {

constexpr std::string_view kPipelineFix =
    "`exec` has no effect in a pipeline. Start the reader in the background on a named pipe, and `exec` the "
    "program with its output sent there: `mkfifo /tmp/out; READER </tmp/out & exec PROGRAM >/tmp/out`.";
constexpr std::string_view kHandleFix =
    "Handle the signal in that program, or set the image's STOPSIGNAL to a signal that it handles. A longer "
    "grace period only makes the wait longer.";

struct Recipient {
  Process process;
  Signal signal;
  BootTime at;
};

class Shutdown {
 public:
  Shutdown(const PodMilestones& milestones, const ContainerMilestones& container, BootTime to)
      : milestones_(milestones),
        container_(container),
        inspections_(milestones.inspectionsIn(*container.signalled, to)),
        basis_(container.signalSeen ? Basis::Observed : Basis::Inferred),
        recipient_{container.main, container.signal, *container.signalled} {
    for (const Inspection& inspection : inspections_) {
      if (threadNumbered(inspection.threads, container.main.pid) != nullptr) latest_ = &inspection;
    }
    for (const KernelEvent* forward : container.forwards) follow(*forward);
  }

  // The most specific explanation comes first.
  [[nodiscard]] std::optional<Cause> explain() const {
    if (container_.oomKilled)
      return causeOf(Code::OomKilled, Basis::Observed,
                     fmt::format("The OOM killer killed {} during its shutdown.", named(container_.main)));
    if (auto cause = heldByKernel()) return cause;
    if (container_.signal.fate == Fate::Unknown) return std::nullopt;
    if (auto cause = signalIgnored()) return cause;
    if (auto cause = signalNotForwarded()) return cause;
    // Without an inspection, a signal that was read from a signalfd looks the same as one that stayed
    // blocked.
    if (recipient_.signal.fate == Fate::Blocked && container_.killed && inspections_.empty())
      return std::nullopt;
    const std::string received = fmt::format("{} received {}{}", subject(), signal(), from());
    Cause cause = container_.killed
                      ? causeOf(Code::KilledAtDeadline, basis_,
                                fmt::format("{}, but did not exit before SIGKILL ({}).", received, grace()))
                      : causeOf(Code::SlowShutdown, basis_,
                                fmt::format("{} and {}.", received,
                                            container_.exited ? "was slow to exit" : "has not exited yet"));
    setWait(cause, mainWait(inspections_, {.pid = container_.main.pid,
                                           .since = *container_.signalled,
                                           .signalled = signalled(),
                                           .listenersClosed = listenersClosed(),
                                           .open = !container_.ended(),
                                           .endedByItself = container_.exited && !container_.killed}));
    if (const std::string cap = container_.killed ? graceCap() : ""; !cap.empty()) {
      const bool needsTime = !cause.waitingOn || cause.waitingOn->kind == WaitKind::Cpu ||
                             cause.waitingOn->kind == WaitKind::Timer;
      cause.fix = fmt::format("{} A longer terminationGracePeriodSeconds would not help, because {}.",
                              needsTime ? "Shorten the shutdown." : cause.fix, cap);
    }
    return cause;
  }

 private:
  [[nodiscard]] std::optional<Cause> heldByKernel() const {
    auto cause = kernelCause(inspections_, container_.id, container_.signal.number);
    if (!cause || !explainsWaitFor(*cause, inspections_, recipient_.process.pid)) return std::nullopt;
    // An inspection has the time of its start, so it can show the exit that SIGKILL began just after that.
    return cause->code == Code::SlowExit && container_.killed ? std::nullopt : cause;
  }

  // Moves on to a child that still runs, if the present recipient is a wrapper or the child ignores the
  // signal.
  void follow(const KernelEvent& forward) {
    if (!forward.process || !forward.signal || forward.pid() == recipient_.process.pid) return;
    const Thread* target = latest_ == nullptr ? nullptr : threadNumbered(latest_->threads, forward.pid());
    const bool isChild = latest_ == nullptr ? recipient_.process == container_.main
                                            : target != nullptr && target->state != ThreadState::Zombie &&
                                                  target->parent.pid == recipient_.process.pid;
    if (!isChild || (!passesOn() && forward.signal->fate != Fate::Ignored)) return;
    sender_ = forward.signal->sender.value_or(recipient_.process);
    recipient_ = {*forward.process, *forward.signal, forward.at};
  }

  // An init reads its signals with sigwait, so it needs no handler.
  [[nodiscard]] bool passesOn() const {
    return isWrapper(recipient_.process) || recipient_.signal.disposition == Disposition::Default;
  }

  [[nodiscard]] std::optional<std::set<uint32_t>> signalled() const {
    std::set<uint32_t> pids;
    for (const KernelEvent* forward : container_.forwards) pids.insert(forward->pid());
    const bool complete = container_.signalSeen && !milestones_.lostEvents && !pids.contains(0) &&
                          container_.forwards.size() < EBB_MAX_FORWARDS;
    return complete ? std::optional(pids) : std::nullopt;
  }

  [[nodiscard]] std::map<uint32_t, Duration> listenersClosed() const {
    std::map<uint32_t, Duration> closed;
    if (milestones_.traffic == nullptr) return closed;
    for (const PortTraffic& port : milestones_.traffic->ports) {
      if (port.closedAt > milestones_.start)
        closed[port.number] = port.closedAt.value_or(milestones_.start) - milestones_.start;
    }
    return closed;
  }

  // An event that was read from the BPF map does not say who sent the signal to whom.
  [[nodiscard]] bool hasForwarded() const {
    return std::ranges::any_of(container_.forwards, [&](const KernelEvent* forward) {
      if (!forward->signal || !forward->signal->sender) return !sender_;
      const bool toChild = recipient_.signal.child && forward->pid() == recipient_.signal.child->pid;
      return toChild || (forward->signal->sender->pid == recipient_.process.pid && !isToItself(*forward));
    });
  }

  static bool isToItself(const KernelEvent& forward) {
    return forward.signal && forward.signal->sender && forward.signal->sender->pid == forward.pid();
  }

  [[nodiscard]] std::string subject() const { return named(recipient_.process); }
  [[nodiscard]] std::string signal() const { return signalName(recipient_.signal.number); }
  [[nodiscard]] std::string from() const { return sender_ ? " from " + named(*sender_) : ""; }

  [[nodiscard]] std::string grace() const {
    if (milestones_.stoppedByKubelet() && !milestones_.completes())
      return "the kubelet chose how long to wait";
    return milestones_.graceSeconds() == 0
               ? "a forced delete allows 2 s"
               : fmt::format("the grace period is {} s", milestones_.graceSeconds());
  }

  // Says who gave the pod less than its grace period, if anybody did.
  [[nodiscard]] std::string graceCap() const {
    if (milestones_.stoppedByKubelet() && !milestones_.completes()) {
      return milestones_.first->nodeShuttingDown
                 ? "the kubelet's shutdownGracePeriod limits it during a node shutdown"
                 : "the kubelet sets its own limit when it stops a pod, such as evictionMaxPodGracePeriod";
    }
    const int64_t given = milestones_.last->pod.meta.deleting() ? milestones_.graceSeconds() : INT64_MAX;
    if (given >= milestones_.first->pod.graceSeconds) return "";
    const std::string& drainer = milestones_.first->drainer;
    return fmt::format("{} allowed only {} s of the pod's {} s",
                       drainer.empty() ? "the delete request" : drainer, given,
                       milestones_.first->pod.graceSeconds);
  }

  [[nodiscard]] std::string ending() const {
    return container_.killed ? fmt::format(" SIGKILL ended it ({}).", grace()) : "";
  }

  // Some servers raise the signal again after their shutdown, and then exit normally.
  [[nodiscard]] bool raisedInVain() const {
    return std::ranges::any_of(container_.forwards, [&](const KernelEvent* forward) {
      return isToItself(*forward) && forward->role == Role::Init &&
             forward->pid() == recipient_.process.pid &&
             (container_.killed || (!container_.exited && forward->at - recipient_.at < 1s));
    });
  }

  // Returns why the signal has no effect on the recipient, or nothing if it has one.
  [[nodiscard]] std::optional<std::string_view> whyIgnored() const {
    const Signal& signal = recipient_.signal;
    if (signal.fate == Fate::Ignored)
      return signal.disposition == Disposition::Ignore ? "is set to ignore"
                                                       : "is PID 1 and has no handler for";
    if (raisedInVain())
      return "is PID 1 and relies on the default action, which PID 1 does not have, to exit on";
    const Thread* thread = lastSeen(inspections_, recipient_.process.pid);
    const bool unread = thread != nullptr && hasSignal(thread->pending & thread->blocked, signal.number);
    return unread ? std::optional<std::string_view>("blocks and never reads") : std::nullopt;
  }

  // Returns the program that the recipient started, if it has not passed the signal on to it.
  [[nodiscard]] std::optional<Process> unsignalledProgram() const {
    const auto& child = recipient_.signal.child;
    return child && !hasForwarded() && runsAnotherProgram(recipient_.process, *child) ? child : std::nullopt;
  }

  [[nodiscard]] Cause notForwarded(Basis basis, std::string_view detail) const {
    Cause cause = causeOf(Code::SignalNotForwarded, basis, detail);
    if (latest_ != nullptr && runsPipeline(*latest_, recipient_.process.pid)) cause.fix = kPipelineFix;
    return cause;
  }

  [[nodiscard]] std::optional<Cause> signalIgnored() const {
    const auto why = whyIgnored();
    if (!why) return std::nullopt;
    if (const auto child = unsignalledProgram()) {
      return notForwarded(basis_, fmt::format("{} {} {}, so its child {} never got it.{}", subject(), *why,
                                              signal(), named(*child), ending()));
    }
    const std::string passed = sender_ ? fmt::format("{} passed the signal on, but ", named(*sender_)) : "";
    Cause cause = causeOf(Code::SignalIgnored, basis_,
                          fmt::format("{}{} {} {}.{}", passed, subject(), *why, signal(), ending()));
    // An init helps only a program that is PID 1 and wants the default action.
    if (!why->starts_with("is PID 1")) cause.fix = kHandleFix;
    return cause;
  }

  [[nodiscard]] std::optional<Cause> signalNotForwarded() const {
    const auto child = unsignalledProgram();
    if (!child || !container_.signalSeen) return std::nullopt;
    if (recipient_.signal.fate == Fate::Fatal) {
      return notForwarded(
          basis_, fmt::format("{} died of {}. Its child {} never got it, and was killed without warning.",
                              subject(), signal(), named(*child)));
    }
    // If a wrapper's trap runs, the wrapper starts a process or exits. If it only keeps waiting, it does
    // neither.
    if (!passesOn() || latest_ == nullptr || (container_.exited && !container_.killed)) return std::nullopt;
    const auto children = childrenOf(*latest_, recipient_.process.pid);
    const bool childRuns = std::ranges::count(children, child->pid, &Thread::tid) > 0;
    const bool startedMore =
        std::ranges::any_of(children, [&](const Thread* other) { return other->startedAt > recipient_.at; });
    if (!childRuns || startedMore) return std::nullopt;
    return notForwarded(
        Basis::Inferred,
        fmt::format("{} received {}{} but kept waiting for its child {}, which never got it.{}", subject(),
                    signal(), from(), named(*child), ending()));
  }

  const PodMilestones& milestones_;
  const ContainerMilestones& container_;
  Inspections inspections_;
  const Inspection* latest_ = nullptr;  // the last one that shows the main process
  Basis basis_;
  Recipient recipient_;
  std::optional<Process> sender_;  // the wrapper that passed the signal to the recipient, if one did
};

}  // namespace

std::optional<Cause> shutdownCause(const PodMilestones& milestones, const ContainerMilestones& container,
                                   BootTime to) {
  return Shutdown(milestones, container, to).explain();
}

}  // namespace ebb::diagnosis
