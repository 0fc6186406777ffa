// Decides why a container's processes were slow to act on the stop signal. It follows the signal through
// wrappers to the process that had to act on it.
#include <algorithm>
#include <csignal>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/waits.h"
#include "diagnosis/pod/wrappers.h"
#include "ebb/bpf/limits.h"

namespace ebb::diagnosis {
namespace {

constexpr Duration kBriefExit = 250ms;

struct Recipient {
  Process process;
  Signal signal;
  BootTime at;
};

class Shutdown {
 public:
  Shutdown(const StopMilestones& stop, const ContainerMilestones& container, BootTime to)
      : stop_(stop),
        container_(container),
        to_(to),
        inspections_(stop.inspectionsIn(*container.signalled, to)),
        basis_(container.signalSeen ? Basis::Observed : Basis::Inferred),
        recipient_{container.main, container.signal, *container.signalled} {
    for (const Inspection& inspection : inspections_) {
      if (threadNumbered(inspection.threads, container.main.pid) != nullptr) latest_ = &inspection;
    }
    for (const KernelEvent* forward : container.forwards) follow(*forward);
  }

  // The most specific explanation comes first.
  [[nodiscard]] std::optional<Cause> explain() const {
    if (container_.oomKilled) return causeOf(Code::OomKilled, Basis::Observed, {.process = container_.main});
    if (auto cause = heldByKernel()) return cause;
    if (container_.signal.fate == Fate::Unknown) return std::nullopt;
    if (auto cause = signalIgnored()) return cause;
    if (auto cause = signalNotForwarded()) return cause;
    // Without an inspection, a signal that was read from a signalfd looks the same as one that stayed
    // blocked.
    if (recipient_.signal.fate == Fate::Blocked && container_.killed && inspections_.empty())
      return std::nullopt;
    // Only the signals show whether a wrapper has passed its own on.
    if (!container_.signalSeen && passesOn() && recipient_.signal.child) return std::nullopt;
    Facts facts = signalFacts(container_.signalSeen ? std::nullopt : std::optional(Reason::SignalNotSeen));
    facts.current = !container_.exited && !container_.killed;
    Cause cause = causeOf(container_.killed ? Code::KilledAtDeadline : Code::SlowShutdown, basis_, facts);
    setWait(cause, mainWait(inspections_, {.pid = container_.main.pid,
                                           .since = *container_.signalled,
                                           .signalled = signalled(),
                                           .listenersClosed = listenersClosed(),
                                           .open = !container_.ended(),
                                           .endedByItself = container_.exited && !container_.killed}));
    if (container_.killed) allowForGraceLimit(cause);
    return cause;
  }

 private:
  [[nodiscard]] std::optional<Cause> heldByKernel() const {
    auto cause = kernelCause(inspections_, container_.id, container_.signal.number);
    if (!cause || !explainsWaitFor(*cause, inspections_, recipient_.process.pid)) return std::nullopt;
    // An inspection has the time of its start, so it can show the exit that SIGKILL began just after that. An
    // exit that ends soon after one inspection has caught it explains only that moment.
    const bool wasBrief = container_.exited && to_ - inspections_.front().at < kBriefExit;
    return cause->code == Code::SlowExit && (container_.killed || wasBrief) ? std::nullopt : cause;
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
    const bool complete = container_.signalSeen && !stop_.lostEvents() && !pids.contains(0) &&
                          container_.forwards.size() < EBB_MAX_FORWARDS;
    return complete ? std::optional(pids) : std::nullopt;
  }

  [[nodiscard]] std::map<uint32_t, Duration> listenersClosed() const {
    std::map<uint32_t, Duration> closed;
    if (stop_.traffic == nullptr) return closed;
    for (const PortTraffic& port : stop_.traffic->ports) {
      if (port.protocol == Protocol::Tcp && port.closedAt > stop_.start)
        closed[port.number] = port.closedAt.value_or(stop_.start) - stop_.start;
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

  [[nodiscard]] Facts signalFacts(std::optional<Reason> reason = {}) const {
    Facts facts{.reason = reason,
                .process = recipient_.process,
                .peer = sender_,
                .signal = signalName(recipient_.signal.number),
                .killed = container_.killed.has_value()};
    if (facts.killed && !stop_.kubeletChoseGrace()) facts.seconds = stop_.graceSeconds();
    return facts;
  }

  // If somebody gave the pod less than its grace period, a longer one is no remedy.
  void allowForGraceLimit(Cause& cause) const {
    const PodSeen& first = *stop_.first;
    Remedy& remedy = *cause.remedy;
    if (stop_.kubeletChoseGrace()) {
      remedy.caveat = first.nodeShuttingDown ? Reason::LimitedByShutdown : Reason::LimitedByKubelet;
    } else if (stop_.last->pod.meta.deleting() && stop_.graceSeconds() < first.pod.graceSeconds) {
      remedy.caveat = Reason::LimitedByRequest;
      cause.facts.limit = first.pod.graceSeconds;
      cause.facts.names["drainer"] = first.drainer;
    }
    const auto& wait = cause.waitingOn;
    if (remedy.caveat && (!wait || wait->kind == WaitKind::Cpu || wait->kind == WaitKind::Timer ||
                          wait->kind == WaitKind::Requests))
      remedy.kind = RemedyKind::ShortenShutdown;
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
  [[nodiscard]] std::optional<Reason> whyIgnored() const {
    const Signal& signal = recipient_.signal;
    if (signal.fate == Fate::Ignored)
      return signal.disposition == Disposition::Ignore ? Reason::SetToIgnore : Reason::NoHandler;
    if (raisedInVain()) return Reason::RaisedInVain;
    const Thread* thread = lastSeen(inspections_, recipient_.process.pid);
    const bool unread = thread != nullptr && hasSignal(thread->pending & thread->blocked, signal.number);
    return unread ? std::optional(Reason::NeverRead) : std::nullopt;
  }

  // Returns the program that the recipient started, if it has not passed the signal on to it.
  [[nodiscard]] std::optional<Process> unsignalledProgram() const {
    const auto& child = recipient_.signal.child;
    return child && !hasForwarded() && runsAnotherProgram(recipient_.process, *child) ? child : std::nullopt;
  }

  [[nodiscard]] Cause notForwarded(Basis basis, const Process& child, std::optional<Reason> reason) const {
    Facts facts = signalFacts(reason);
    facts.child = child;
    if (reason) facts.peer.reset();
    Cause cause = causeOf(Code::SignalNotForwarded, basis, facts);
    if (latest_ != nullptr && runsPipeline(*latest_, recipient_.process.pid))
      cause.remedy = Remedy{RemedyKind::ExecPipeline};
    return cause;
  }

  [[nodiscard]] std::optional<Cause> signalIgnored() const {
    const auto why = whyIgnored();
    if (!why) return std::nullopt;
    if (const auto child = unsignalledProgram()) return notForwarded(basis_, *child, why);
    Cause cause = causeOf(Code::SignalIgnored, basis_, signalFacts(why));
    // An init helps only a program that is PID 1 and wants the default action.
    if (!isOneOf(*why, {Reason::NoHandler, Reason::RaisedInVain}))
      cause.remedy = Remedy{RemedyKind::HandleSignal};
    return cause;
  }

  [[nodiscard]] std::optional<Cause> signalNotForwarded() const {
    const auto child = unsignalledProgram();
    if (!child || !container_.signalSeen) return std::nullopt;
    if (recipient_.signal.fate == Fate::Fatal) return notForwarded(basis_, *child, Reason::WrapperDied);
    // If a wrapper's trap runs, the wrapper starts a process or exits. If it only keeps waiting, it does
    // neither.
    if (!passesOn() || latest_ == nullptr || (container_.exited && !container_.killed)) return std::nullopt;
    const auto children = childrenOf(*latest_, recipient_.process.pid);
    const bool childRuns = std::ranges::count(children, child->pid, &Thread::tid) > 0;
    const bool startedMore =
        std::ranges::any_of(children, [&](const Thread* other) { return other->startedAt > recipient_.at; });
    if (!childRuns || startedMore) return std::nullopt;
    return notForwarded(Basis::Inferred, *child, std::nullopt);
  }

  const StopMilestones& stop_;
  const ContainerMilestones& container_;
  BootTime to_;
  Inspections inspections_;
  const Inspection* latest_ = nullptr;  // the last one that shows the main process
  Basis basis_;
  Recipient recipient_;
  std::optional<Process> sender_;  // the wrapper that passed the signal to the recipient, if one did
};

}  // namespace

std::optional<Cause> shutdownCause(const StopMilestones& stop, const ContainerMilestones& container,
                                   BootTime to) {
  return Shutdown(stop, container, to).explain();
}

}  // namespace ebb::diagnosis
