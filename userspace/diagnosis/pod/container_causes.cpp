// Decides why a container was slow to stop.
#include <algorithm>

#include <csignal>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/severity.h"
#include "diagnosis/pod/waits.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

// A hook that polls is asleep in nearly every inspection, so only its connections show what it does.
std::optional<WaitingOn> pollingOf(const StopMilestones& stop, const ContainerMilestones& container,
                                   Inspections inspections) {
  constexpr uint32_t kFewestPolls = 3;
  const auto& calls = stop.clients.hookCalls;
  if (!calls || calls->pid != container.hookPid || calls->count < kFewestPolls) return std::nullopt;
  Facts facts{.reason = Reason::Polls,
              .ports = std::vector{calls->port},
              .count = calls->count,
              .names = {{"address", calls->address}},
              .current = !container.hookEnded && !container.signalled};
  for (const Thread& thread : inspections.empty() ? std::span<const Thread>() : inspections.back().threads) {
    if (thread.leads() && thread.tid == container.hookPid) facts.process = thread.process;
    for (const Sockets& sockets : thread.resources ? thread.resources->sockets : std::vector<Sockets>()) {
      if (sockets.kind == SocketKind::Inbound) facts.limit = facts.limit.value_or(0) + sockets.count;
    }
  }
  return waitOf(WaitKind::Peer, std::move(facts));
}

Cause slowHook(const StopMilestones& stop, const ContainerMilestones& container, const Attribution& time) {
  const Hook& hook = container.hook;
  const bool outlasted = container.hookSeen && container.signalled &&
                         container.hookEnded.value_or(BootTime::max()) > container.signalled;
  Facts facts;
  if (hook.sleepSeconds > 0) facts.seconds = hook.sleepSeconds;
  if (hook.kind == HookKind::HttpGet) facts.reason = Reason::HttpHook;
  if (outlasted) facts.reason = Reason::HookOutlasted;
  if (container.hookStartedLate) facts.reason = Reason::HookStartedLate;
  Cause cause = causeOf(Code::SlowHook, container.hookSeen ? Basis::Observed : Basis::Inferred, facts);
  if (hook.kind == HookKind::Sleep) {
    setWait(cause, WaitingOn{.kind = WaitKind::Timer, .process = "kubelet", .facts = {Reason::KubeletSleep}});
  } else if (auto polling = pollingOf(stop, container, stop.inspectionsIn(time.from, time.to))) {
    setWait(cause, std::move(polling));
  } else if (container.hookSeen) {
    setWait(cause, mainWait(stop.inspectionsIn(time.from, time.to),
                            {.pid = container.hookPid,
                             .since = time.from,
                             .isHook = true,
                             .open = !container.hookEnded && !container.signalled,
                             .endedByItself = container.hookEnded && !outlasted}));
  }
  return cause;
}

bool isOfDaemon(const Cause& cause) {
  return (cause.code == Code::KubeletLate || cause.code == Code::RuntimeStalled) && !cause.culprit.empty();
}

// Returns the latest time at which the runtime should have sent SIGKILL. The kubelet finishes a restart with
// its own grace period before it acts on a deletion.
BootTime deadlineOf(const StopMilestones& stop, const ContainerMilestones& container) {
  const Pod& pod = stop.first->pod;
  const bool wasRestarting =
      !stop.first->late && !stop.byKubelet() && container.signalled < stop.window.noticed - 500ms;
  const int64_t own = stop.graceSeconds() > 0 ? stop.graceSeconds() : pod.graceSeconds;
  const auto grace = std::chrono::seconds(std::max(own, wasRestarting ? longestGraceOf(pod) : 0));
  return std::max(container.hookStarted.value_or(*container.signalled) + grace,
                  *container.signalled + kMinGrace);
}

std::optional<Cause> missingKill(const StopMilestones& stop, const ContainerMilestones& container,
                                 const Attribution& late, const Thresholds& thresholds) {
  const Inspections inspections = stop.inspectionsIn(late.from, late.to);
  // SIGKILL may have been sent without the agent seeing it, and be pending on a task that cannot act on it.
  if (stop.lostEvents() || kernelCause(inspections, container.id, SIGKILL)) return std::nullopt;
  // A thread stays a zombie, so an inspection from before the deadline counts too.
  const Thread* leader = lastSeen(stop.inspectionsIn(*container.signalled, late.to), container.main.pid);
  if (leader != nullptr && leader->state == ThreadState::Zombie &&
      late.to - late.from >= thresholds.workload) {
    return causeOf(Code::RuntimeStalled, Basis::Observed,
                   {.reason = Reason::MainThreadExited, .process = container.main});
  }
  if (late.to - late.from < thresholds.platform) return std::nullopt;
  // The runtime also gives up the stop when the kubelet that asked for it exits.
  if (auto fault = daemonFaultIn(stop, *container.signalled, late.to)) return fault;
  return causeOf(Code::RuntimeStalled, Basis::Inferred,
                 {.reason = Reason::NoKill, .process = container.main});
}

void attributeShutdown(const StopMilestones& stop, const ContainerMilestones& container,
                       const Thresholds& thresholds, std::vector<Attribution>& attributions) {
  // The shutdown ended before the agent started, so nothing is known about it.
  if (!container.signalSeen && container.ended() == container.signalled) return;
  Attribution attribution{*container.signalled, container.ended().value_or(stop.end)};
  if (Attribution late{deadlineOf(stop, container), attribution.to}; late.from < late.to) {
    late.cause = missingKill(stop, container, late, thresholds);
    if (late.cause) {
      attribution.to = late.from;
      attributions.push_back(std::move(late));
    }
  }
  const bool cutOff = container.killed || container.oomKilled ||
                      (container.signal.fate == Fate::Fatal && container.signalSeen &&
                       container.signal.child && runsAnotherProgram(container.main, *container.signal.child));
  if (cutOff || attribution.to - attribution.from >= thresholds.workload) {
    attribution.cause = shutdownCause(stop, container, attribution.to);
    if (!attribution.cause) return;
  }
  attributions.push_back(std::move(attribution));
}

std::vector<Attribution> causesOfContainer(const StopMilestones& stop, const ContainerMilestones& container,
                                           const Thresholds& thresholds) {
  std::vector<Attribution> attributions;
  const Moment ended = container.ended();
  if (container.hookStarted) {
    Attribution& hook = attributions.emplace_back(
        Attribution{*container.hookStarted, container.signalled.value_or(ended.value_or(stop.end))});
    // After its hook, a sidecar waits for other containers to stop. The hook did not cause that wait.
    if (container.hookEnded && *container.hookEnded + thresholds.workload < hook.to)
      hook.to = *container.hookEnded;
    if (hook.to - hook.from >= thresholds.workload) {
      const Inspections inspections = stop.inspectionsIn(hook.from, hook.to);
      hook.cause = kernelCauseOrShim(stop, inspections, container.id);
      if (hook.cause && !explainsWaitFor(*hook.cause, inspections, container.hookPid)) hook.cause.reset();
      // A hook of unknown length that was not seen is only one possible reason for the delay.
      if (!hook.cause && !container.hookSeen && container.hook.kind != HookKind::Sleep)
        hook.cause = daemonFaultIn(stop, hook.from, hook.to);
      if (!hook.cause) hook.cause = slowHook(stop, container, hook);
    }
  }
  if (container.signalled) {
    attributeShutdown(stop, container, thresholds, attributions);
  } else if (container.oomKilled) {
    attributions.push_back({*ended, *ended,
                            causeOf(Code::OomKilled, Basis::Observed,
                                    {.reason = Reason::BeforeSignal, .process = container.main})});
  }
  if (ended) {
    Attribution dying{*ended, container.emptied.value_or(stop.end)};
    const bool overdue = dying.to - dying.from >= thresholds.platform;
    if (overdue)
      dying.cause = kernelCauseOrShim(stop, stop.inspectionsIn(dying.from, dying.to), container.id);
    if (!overdue || dying.cause) attributions.push_back(std::move(dying));
  }
  for (Attribution& attribution : attributions) {
    if (attribution.cause && !isOfDaemon(*attribution.cause)) attribution.cause->container = container.name;
  }
  setSeverities(stop, container, attributions);
  return attributions;
}

}  // namespace

std::vector<Attribution> containerCauses(const StopMilestones& stop, const Thresholds& thresholds) {
  std::vector<Attribution> all;
  for (const ContainerMilestones& container : stop.containers)
    std::ranges::move(causesOfContainer(stop, container, thresholds), std::back_inserter(all));
  std::ranges::stable_sort(all, std::greater{}, [](const Attribution& attribution) {
    return std::pair(attribution.cause.has_value(), attribution.to);
  });
  return all;
}

}  // namespace ebb::diagnosis
