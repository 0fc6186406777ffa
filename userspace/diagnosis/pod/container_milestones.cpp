#include "diagnosis/pod/container_milestones.h"

#include <algorithm>
#include <csignal>
#include <map>

#include "diagnosis/pod/startup.h"
#include "ebb/bpf/runtime_name.h"

namespace ebb::diagnosis {
namespace {

using Events = std::vector<const KernelEvent*>;

const KernelEvent* firstOf(const Events& events, EventKind kind, const auto& test) {
  const auto found =
      std::ranges::find_if(events, [&](const KernelEvent* e) { return e->kind == kind && test(*e); });
  return found == events.end() ? nullptr : *found;
}

Moment timeOfEvent(const KernelEvent* event) { return event == nullptr ? Moment() : event->at; }

// Returns when the cgroup last became empty, if it still is. A new container's cgroup can be empty for a
// moment while processes join it.
Moment emptySince(const Events& events) {
  Moment since = events.front()->at;
  for (const KernelEvent* event : events) {
    const bool sign = event->kind == EventKind::Populated || event->kind == EventKind::Exec ||
                      event->kind == EventKind::Signal;
    if (sign) since.reset();
    if (event->kind == EventKind::Emptied || (event->kind == EventKind::Removed && !since)) since = event->at;
  }
  return since;
}

Moment emptiedAt(const Events& events, const PodMilestones& milestones) {
  const Moment since = emptySince(events);
  return since ? since : milestones.removed;
}

const Container* specOf(const PodMilestones& milestones, const std::string& id) {
  for (const PodSeen& view : milestones.views) {
    if (const Container* spec = view.pod.container(id)) return spec;
  }
  return nullptr;
}

// A signal from the BPF map of an older agent may have no sender.
bool isFromRuntimeToMain(const KernelEvent& event) {
  return event.signal && event.role != Role::Descendant && event.signal->fate != Fate::TooLate &&
         (!event.signal->sender || ebb_is_runtime(event.signal->sender->comm.c_str()) != 0);
}

// An image can stop on one of these signals, but they usually ask for a reload.
bool mayBeReload(const KernelEvent& event) {
  const auto number = static_cast<int>(event.signal->number);
  return number == SIGHUP || number == SIGUSR1 || number == SIGUSR2 || number == SIGWINCH;
}

// Finds the stop signal. The runtime sends the same signal after a failed liveness probe, and any signal on
// request, so the time of the signal decides.
const KernelEvent* findStop(const Events& events, const PodMilestones& milestones, bool hasEnded) {
  const BootTime noticed = milestones.first->at - kWatchLag;
  for (const bool orReload : {false, true}) {
    const KernelEvent* stop = firstOf(events, EventKind::Signal, [&](const KernelEvent& e) {
      return isFromRuntimeToMain(e) && e.at >= noticed && (orReload || !mayBeReload(e));
    });
    if (stop != nullptr) return stop;
  }
  // The agent saw the deletion late. Take the first signal in the last series of equal signals, if it can
  // have been a stop signal.
  const KernelEvent* stop = nullptr;
  const Duration grace =
      std::chrono::seconds(std::max(milestones.graceSeconds(), milestones.first->pod.graceSeconds));
  for (const KernelEvent* event : events) {
    if (event->kind != EventKind::Signal || !isFromRuntimeToMain(*event)) continue;
    if (stop == nullptr || stop->signal->number != event->signal->number || event->at - stop->at > grace)
      stop = event;
  }
  if (stop == nullptr) return nullptr;
  const bool terminates = stop->signal->number == SIGTERM;
  const BootTime until = hasEnded ? std::min(noticed, emptySince(events).value_or(noticed)) : noticed;
  const bool inForce = until - stop->at <= grace + 2 * kMinGrace;
  const bool wasKilled = firstOf(events, EventKind::Kill,
                                 [&](const KernelEvent& e) { return e.pid() == stop->pid(); }) != nullptr;
  return wasKilled || (milestones.first->late && (terminates || inForce)) ||
                 (inForce && (terminates || hasEnded))
             ? stop
             : nullptr;
}

const Thread* mainThread(const Inspection& inspection, const std::string& id) {
  const Thread* main = nullptr;
  for (const Thread& thread : inspection.threads) {
    if (thread.container != id || thread.role == Role::Descendant || !thread.leads()) continue;
    if (main == nullptr || thread.startedAt < main->startedAt) main = &thread;
  }
  return main;
}

void readEnding(const Events& events, ContainerMilestones& container) {
  const auto ofMain = [&](const KernelEvent& e) {
    return e.role == Role::Init || (container.main.pid != 0 && e.pid() == container.main.pid);
  };
  const KernelEvent* exit = firstOf(events, EventKind::Exit, ofMain);
  if (exit == nullptr && container.emptied && container.main.pid == 0) {
    // The main process got no signal and is not PID 1, so assume that it is the last process that exited.
    for (const KernelEvent* event : events) exit = event->kind == EventKind::Exit ? event : exit;
  }
  if (exit != nullptr) {
    container.exited = exit->at;
    container.exitStatus = exit->exitStatus;
    container.main = exit->process.value_or(container.main);
  }
  const auto beforeExit = [&](const KernelEvent& e) {
    return !container.exited || e.at <= *container.exited;
  };
  container.oomKilled = timeOfEvent(firstOf(events, EventKind::OomKill, [&](const KernelEvent& e) {
    // A wrapper exits soon after its child is OOM-killed, so that also counts.
    return beforeExit(e) &&
           (ofMain(e) || (container.exited && *container.exited - e.at < 1s && container.exitStatus != 0U));
  }));
  container.killed = timeOfEvent(firstOf(events, EventKind::Kill, [&](const KernelEvent& e) {
    return ofMain(e) && beforeExit(e) && e.signal && e.signal->fate != Fate::TooLate && !container.oomKilled;
  }));
}

void readStop(const Events& events, const PodMilestones& milestones, ContainerMilestones& container) {
  const KernelEvent* stop = findStop(events, milestones, container.emptied.has_value());
  if (stop == nullptr) return;
  container.signalled = stop->at;
  container.signal = *stop->signal;
  container.signalSeen = true;
  container.main = stop->process.value_or(Process{});
  std::ranges::copy_if(events, std::back_inserter(container.forwards), [&](const KernelEvent* e) {
    return e->kind == EventKind::Forward && e->at >= stop->at;
  });
  std::ranges::copy_if(events, std::back_inserter(container.childExits), [&](const KernelEvent* e) {
    return e->kind == EventKind::Exit && e->role == Role::Descendant && e->at >= stop->at;
  });
}

// Infers the stop signal of a container that was signalled before tracing began.
void presumeStop(const PodMilestones& milestones, ContainerMilestones& container) {
  if (milestones.inspections.empty()) {
    container.signalled = milestones.start;
    return;
  }
  const Inspection& inspection = milestones.inspections.front();
  const Thread* main = mainThread(inspection, container.id);
  if (main == nullptr) return;
  const bool hookRuns =
      container.hook.kind == HookKind::Exec && !main->exiting && main->pending == 0 &&
      std::ranges::any_of(inspection.threads, [&](const Thread& t) {
        return t.container == container.id && t.role == Role::Entry && t.process.pid != main->process.pid;
      });
  if (hookRuns) return;
  container.signalled = milestones.start;
  container.signal = forecastStop(*main);
  container.main = main->process;
  if (hasSignal(main->pending, SIGKILL)) container.killed = milestones.start;
  if (main->exiting && main->state != ThreadState::Zombie) container.exited = milestones.start;
}

void readHookRun(const Events& events, const PodMilestones& milestones, ContainerMilestones& container) {
  if (container.hook.kind != HookKind::Exec) return;
  const BootTime until = container.signalled.value_or(BootTime::max());
  const bool heardLate =
      milestones.first->late || milestones.stoppedByKubelet() || until < milestones.first->at - kWatchLag;
  const BootTime from = heardLate ? BootTime() : milestones.first->at - kWatchLag;
  const KernelEvent* run = nullptr;
  for (const KernelEvent* e : events) {
    const bool matches =
        e->kind == EventKind::Exec && e->role == Role::Entry && e->fingerprint == container.hook.fingerprint;
    container.anyExec |= e->kind == EventKind::Exec && e->role == Role::Entry && e->at >= from;
    if (matches && e->at >= from && e->at <= until && run == nullptr) run = e;
  }
  if (run == nullptr) return;
  container.hookStarted = run->at;
  container.hookSeen = true;
  container.hookPid = run->pid();
  const KernelEvent* exit = firstOf(events, EventKind::Exit, [&](const KernelEvent& e) {
    return e.pid() == run->pid() && e.at >= run->at;
  });
  container.hookEnded = timeOfEvent(exit);
  if (exit != nullptr) container.hookStatus = exit->exitStatus;
}

// Infers when a hook started. Sleep and httpGet hooks start no process, so only the delay before the stop
// signal shows them.
void inferHook(const Events& events, const PodMilestones& milestones, BootTime now,
               ContainerMilestones& container) {
  if (container.hookSeen || container.hook.kind == HookKind::None || container.signalled == milestones.start)
    return;
  // While the kubelet is starting a pod, the delay before the stop signal has other reasons.
  if (awaitsFirstStart(milestones.first->pod) &&
      (container.hook.kind != HookKind::Sleep || !container.signalled))
    return;
  const BootTime until = container.signalled.value_or(container.ended().value_or(now));
  if (milestones.stoppedByKubelet()) {
    // The time at which the kubelet began is unknown, but the spec gives the length of a finished sleep.
    if (container.signalled && container.hook.sleepSeconds > 0)
      container.hookStarted =
          until - std::chrono::seconds(std::min(container.hook.sleepSeconds, milestones.graceSeconds()));
  } else if (container.hook.kind == HookKind::Sleep) {
    const auto slept = std::chrono::seconds(
        std::min(container.hook.sleepSeconds, std::max<int64_t>(milestones.graceSeconds(), 1)));
    // The stop signal follows the sleep. If the signal is overdue, the kubelet has not started the sleep.
    if (container.signalled || container.ended()) {
      container.hookStarted = std::max(milestones.start, until - slept);
    } else if (now < milestones.start + slept + kWatchLag) {
      container.hookStarted = milestones.start;
    }
  } else if (container.hook.kind == HookKind::Exec && !milestones.first->late && !milestones.lostEvents()) {
    // An interpreter can change a short command line so that its fingerprint no longer matches.
    container.hookStarted = timeOfEvent(firstOf(events, EventKind::Exec, [&](const KernelEvent& e) {
      return e.at >= milestones.start && e.at <= until;
    }));
  } else {
    container.hookStarted = milestones.start;
  }
}

bool ranAtDeletion(const PodMilestones& milestones, const ContainerMilestones& container) {
  if (!container.emptied || *container.emptied >= milestones.first->at) return true;
  if (!container.signalSeen) return false;
  // The kubelet reports a container as `running` until its whole pod has stopped.
  const Container* before = milestones.views.front().pod.container(container.id);
  const bool recent = *container.emptied >= milestones.first->at - 1min;
  return before != nullptr && (before->running || (recent && milestones.unannounced()));
}

bool runsPause(const std::string& id, const Events& events, const PodMilestones& milestones) {
  const Thread* main =
      milestones.inspections.empty() ? nullptr : mainThread(milestones.inspections.front(), id);
  return (main != nullptr && main->process.comm == "pause") ||
         std::ranges::any_of(events,
                             [](const KernelEvent* e) { return e->process && e->process->comm == "pause"; });
}

// Finds the sandboxes, and removes them from `byContainer`. A sandbox has no entry in the pod's status, and
// gets SIGKILL without a stop signal. The same is true of a container that is still starting, but that one
// appears while a sandbox runs.
void takeSandboxes(std::map<std::string, Events>& byContainer, PodMilestones& milestones) {
  std::vector<std::tuple<bool, BootTime, std::string>> unlisted;
  for (const auto& [id, events] : byContainer) {
    if (specOf(milestones, id) == nullptr)
      unlisted.emplace_back(!runsPause(id, events, milestones), events.front()->at, id);
  }
  std::ranges::sort(unlisted);
  Moment runsUntil;
  for (const auto& [notPause, appeared, id] : unlisted) {
    const Events& events = byContainer.at(id);
    const Moment emptied = emptiedAt(events, milestones);
    if (notPause && (runsUntil > appeared || findStop(events, milestones, emptied.has_value()) != nullptr))
      continue;
    runsUntil = std::max(runsUntil, Moment(emptied.value_or(BootTime::max())));
    milestones.sandboxAppeared = appeared;
    milestones.sandboxKilled =
        timeOfEvent(firstOf(events, EventKind::Kill, [](const auto& /*any*/) { return true; }));
    byContainer.erase(id);
  }
  milestones.sandboxStopped = runsUntil == BootTime::max() ? Moment() : runsUntil;
}

// A container that has just started has no ID in the status yet. Returns its spec if only one can match.
const Container* onlyUnidentified(const PodMilestones& milestones,
                                  const std::map<std::string, Events>& byContainer) {
  const Container* only = nullptr;
  for (const Container& spec : milestones.last->pod.containers) {
    if (spec.exitCode == 0 || (byContainer.contains(spec.id) && spec.running)) continue;
    if (only != nullptr) return nullptr;
    only = &spec;
  }
  return only;
}

}  // namespace

Signal forecastStop(const Thread& main) {
  Signal signal{.number = SIGTERM, .fate = Fate::Fatal, .child = main.child};
  if (hasSignal(main.caught, SIGTERM)) {
    signal.disposition = Disposition::Handler;
    signal.fate = Fate::Handled;
  } else if (hasSignal(main.blocked, SIGTERM)) {
    signal.fate = Fate::Blocked;
  } else if (hasSignal(main.ignored, SIGTERM)) {
    signal.disposition = Disposition::Ignore;
    signal.fate = Fate::Ignored;
  } else if (main.role == Role::Init) {
    signal.fate = Fate::Ignored;
  }
  return signal;
}

void readContainers(const Timeline& timeline, BootTime now, PodMilestones& milestones) {
  std::map<std::string, Events> byContainer;
  for (const KernelEvent& event : timeline.events) {
    if (!event.container.empty()) byContainer[event.container].push_back(&event);
  }

  takeSandboxes(byContainer, milestones);
  for (const auto& [id, events] : byContainer) {
    ContainerMilestones container{
        .id = id, .name = id, .appeared = events.front()->at, .emptied = emptiedAt(events, milestones)};
    readStop(events, milestones, container);
    if (!ranAtDeletion(milestones, container)) continue;
    const Container* spec = specOf(milestones, id);
    if (spec == nullptr) spec = onlyUnidentified(milestones, byContainer);
    if (spec != nullptr)
      std::tie(container.name, container.hook, container.sidecar) =
          std::tie(spec->name, spec->preStop, spec->sidecar);
    readEnding(events, container);
    readHookRun(events, milestones, container);
    for (const Moment sign : {container.hookStarted, container.signalled})
      milestones.start = std::min(milestones.start, sign.value_or(milestones.start));
    milestones.containers.push_back(std::move(container));
  }
  milestones.hadSandbox =
      milestones.sandboxAppeared && milestones.sandboxStopped.value_or(BootTime::max()) >= milestones.start;

  const bool appsRun = std::ranges::any_of(
      milestones.containers, [](const ContainerMilestones& c) { return !c.sidecar && !c.emptied; });
  for (ContainerMilestones& container : milestones.containers) {
    const Events& events = byContainer.at(container.id);
    const bool untraced = milestones.first->late && !milestones.stoppedByKubelet() &&
                          events.front()->kind != EventKind::Created &&
                          events.front()->at >= milestones.first->at - 1min;
    if (untraced && !container.signalSeen && !container.hookSeen && !(container.sidecar && appsRun))
      presumeStop(milestones, container);
    inferHook(events, milestones, now, container);
  }
}

}  // namespace ebb::diagnosis
