// Finds the work that a stop interrupted: a Job, or a worker's task.
#include <algorithm>

#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/kernel_causes.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

// A script's own steps are no work of a program.
bool mayWork(const Process& process) { return !isWrapper(process) && process.comm != "sleep"; }

// An idle worker waits for its queue or its parent. One that sleeps or runs a command instead is working, if
// it has taken a message or belongs to a pool.
bool isInTask(CallKind call, bool holdsMessage, bool isOfPool) {
  return (call == CallKind::Sleep && isOfPool) ||
         (holdsMessage && isOneOf(call, {CallKind::Sleep, CallKind::Child}));
}

bool showsWork(const KernelEvent& interrupt, bool isOfPool) {
  const Interruption was = interrupt.interruption.value_or(Interruption());
  return was.inUserCode || isOneOf(was.call, {CallKind::File, CallKind::Sync}) ||
         isInTask(was.call, was.holdsMessage, isOfPool);
}

// An init's child is the program itself.
Process programOf(const ContainerMilestones& container) {
  const bool isInit = isWrapper(container.main) ||
                      (container.signal.disposition == Disposition::Default && !container.forwards.empty());
  return isInit ? container.signal.child.value_or(container.main) : container.main;
}

std::optional<Harm> unfinishedJob(const StopMilestones& stop, const ContainerMilestones& container) {
  const bool isOfJob = stop.first->pod.workloadOrSelf().kind == "Job" && stop.trigger != Trigger::Completion;
  if (!isOfJob || container.sidecar || !container.signalSeen || container.exitStatus.value_or(0) == 0)
    return std::nullopt;
  return harmOf(HarmCode::WorkInterrupted, Basis::Observed,
                {.reason = Reason::JobUnfinished, .process = programOf(container)});
}

std::optional<Harm> diedWithoutHandler(const ContainerMilestones& container) {
  const Process program = programOf(container);
  const auto interrupt = std::ranges::find(container.interrupts, program.pid, &KernelEvent::pid);
  if (!container.diedOfStopSignal() || interrupt == container.interrupts.end() || isWrapper(program))
    return std::nullopt;
  const bool worked = mayWork(program) && showsWork(**interrupt, /*isOfPool=*/false);
  Harm harm = harmOf(HarmCode::WorkInterrupted, worked ? Basis::Inferred : Basis::Observed,
                     {.reason = worked ? Reason::DiedOfSignal : Reason::DiedIdle,
                      .process = program,
                      .signal = signalName(container.signal.number)});
  if (!worked) harm.severity = Severity::Info;
  return harm;
}

// The parent handles the signal, and would have let its workers finish.
std::optional<Harm> killedWithGroup(const ContainerMilestones& container) {
  const auto forwardTo = [&](uint32_t pid) {
    const auto found = std::ranges::find(container.forwards, pid, &KernelEvent::pid);
    return found == container.forwards.end() ? Signal() : (*found)->signal.value_or(Signal());
  };
  Facts facts{.reason = Reason::GroupSignal, .count = 0};
  for (const KernelEvent* interrupt : container.interrupts) {
    const Process worker = interrupt->process.value_or(Process());
    const Process parent = interrupt->interruption.value_or(Interruption()).parent;
    const Signal signal = forwardTo(worker.pid);
    const bool ended = signal.fate == Fate::Fatal ||
                       std::ranges::count(container.childExits, worker.pid, &KernelEvent::pid) > 0;
    const bool pastParent =
        signal.sender && signal.sender->pid != parent.pid && signal.sender->pid != worker.pid;
    if (!pastParent || !ended || !mayWork(worker) || isWrapper(parent) ||
        forwardTo(parent.pid).fate != Fate::Handled || !showsWork(*interrupt, /*isOfPool=*/true))
      continue;
    facts.count = facts.count.value_or(0) + 1;
    if (!facts.process)
      std::tie(facts.process, facts.peer, facts.signal) =
          std::tuple(worker, signal.sender, signalName(signal.number));
  }
  return facts.process ? std::optional(harmOf(HarmCode::WorkInterrupted, Basis::Inferred, facts))
                       : std::nullopt;
}

// One inspection can catch any process while it runs, so the last two must agree.
std::optional<Harm> killedInTask(const StopMilestones& stop, const ContainerMilestones& container) {
  if (!container.killed || !container.signalled) return std::nullopt;
  const auto works = [](const Thread* thread) {
    return thread != nullptr && thread->resources && !thread->exiting &&
           (thread->state == ThreadState::Running ||
            isInTask(thread->call.kind, thread->resources->holdsMessage,
                     thread->parent.comm == thread->process.comm));
  };
  // An inspection has the time of its start, so the last one may already show the kill.
  const Inspections inspections = stop.inspectionsIn(*container.signalled, *container.killed - 50ms);
  if (inspections.size() < 2) return std::nullopt;
  Facts facts{.count = 0};
  for (const Thread& thread : inspections.back().threads) {
    if (thread.container != container.id || !mayWork(thread.process) || !works(&thread) ||
        !works(threadNumbered(inspections[inspections.size() - 2].threads, thread.tid)))
      continue;
    facts.count = facts.count.value_or(0) + 1;
    if (!facts.process) facts.process = thread.process;
  }
  return facts.process ? std::optional(harmOf(HarmCode::WorkInterrupted, Basis::Inferred, facts))
                       : std::nullopt;
}

}  // namespace

std::vector<Harm> workHarms(const StopMilestones& stop) {
  std::vector<Harm> harms;
  for (const ContainerMilestones& container : stop.containers) {
    // These often see the same work, so only the first counts.
    for (const auto& harm : std::array{unfinishedJob(stop, container), killedWithGroup(container),
                                       killedInTask(stop, container), diedWithoutHandler(container)}) {
      if (!harm) continue;
      harms.emplace_back(*harm).container = container.name;
      break;
    }
  }
  return harms;
}

}  // namespace ebb::diagnosis
