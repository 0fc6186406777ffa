#include "diagnosis/pod/container_milestones.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/late_start.h"
#include "diagnosis/pod/monitors.h"
#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

Moment timeOfEvent(const KernelEvent* event) { return event == nullptr ? Moment() : event->at; }

void readEnding(const ContainerEvents& cgroup, ContainerMilestones& container) {
  const auto ofMain = [&](const KernelEvent& e) {
    return e.role == Role::Init || (container.main.pid != 0 && e.pid() == container.main.pid);
  };
  const KernelEvent* exit = cgroup.first(EventKind::Exit, ofMain);
  if (exit == nullptr && container.emptied && container.main.pid == 0) {
    // The main process got no signal and is not PID 1, so assume that it is the last process that exited.
    for (const KernelEvent* event : cgroup.events) exit = event->kind == EventKind::Exit ? event : exit;
  }
  if (exit != nullptr) {
    container.exited = exit->at;
    container.exitStatus = exit->exitStatus;
    container.main = exit->process.value_or(container.main);
  }
  const auto beforeExit = [&](const KernelEvent& e) {
    return !container.exited || e.at <= *container.exited;
  };
  container.oomKilled = timeOfEvent(cgroup.first(EventKind::OomKill, [&](const KernelEvent& e) {
    return beforeExit(e) && (ofMain(e) || (container.exited && *container.exited - e.at < kExitAfterOomKill &&
                                           container.exitStatus != 0U));
  }));
  container.killed = timeOfEvent(cgroup.first(EventKind::Kill, [&](const KernelEvent& e) {
    return ofMain(e) && beforeExit(e) && e.signal && e.signal->fate != Fate::TooLate && !container.oomKilled;
  }));
}

void readSignal(const ContainerEvents& cgroup, ContainerMilestones& container) {
  const KernelEvent* sent = cgroup.stopSignal;
  if (sent == nullptr) return;
  container.signalled = sent->at;
  container.signal = *sent->signal;
  container.signalSeen = true;
  container.main = sent->process.value_or(Process{});
  std::ranges::copy_if(cgroup.events, std::back_inserter(container.forwards), [&](const KernelEvent* e) {
    return e->kind == EventKind::Forward && e->at >= sent->at;
  });
  std::ranges::copy_if(cgroup.events, std::back_inserter(container.interrupts), [&](const KernelEvent* e) {
    return e->interruption && e->process && e->at >= sent->at;
  });
  std::ranges::copy_if(cgroup.events, std::back_inserter(container.childExits), [&](const KernelEvent* e) {
    return e->kind == EventKind::Exit && e->role == Role::Descendant && e->at >= sent->at;
  });
}

// On cgroup v2, runc starts its own helper inside the container before it runs a command there.
bool startsCommand(const KernelEvent& event) {
  const std::string comm = event.process.value_or(Process()).comm;
  const bool isHelper =
      comm == "runc" || comm.starts_with("runc:") || comm == "exe" || parseInteger<int>(comm);
  return event.kind == EventKind::Exec && !isHelper;
}

void readHookRun(const ContainerEvents& cgroup, const StopMilestones& stop, ContainerMilestones& container) {
  if (container.hook.kind != HookKind::Exec) return;
  const BootTime until = container.signalled.value_or(BootTime::max());
  const bool heardLate = stop.first->late || stop.byKubelet() || until < stop.window.from();
  const BootTime from = heardLate ? BootTime() : stop.window.from();
  const KernelEvent* run = nullptr;
  for (const KernelEvent* e : cgroup.events) {
    const bool matches =
        e->kind == EventKind::Exec && e->role == Role::Entry && e->fingerprint == container.hook.fingerprint;
    container.anyExec |= startsCommand(*e) && e->role == Role::Entry && e->at >= from;
    if (matches && e->at >= from && e->at <= until && run == nullptr) run = e;
  }
  if (run == nullptr) return;
  container.hookStarted = run->at;
  container.hookSeen = true;
  container.hookPid = run->pid();
  const KernelEvent* exit = cgroup.first(
      EventKind::Exit, [&](const KernelEvent& e) { return e.pid() == run->pid() && e.at >= run->at; });
  container.hookEnded = timeOfEvent(exit);
  if (exit != nullptr) container.hookStatus = exit->exitStatus;
}

// Infers when a hook started. Sleep and httpGet hooks start no process, so only the delay before the stop
// signal shows them.
void inferHook(const ContainerEvents& cgroup, const StopMilestones& stop, BootTime now,
               ContainerMilestones& container) {
  if (container.hookStarted || container.hook.kind == HookKind::None ||
      (container.signalled == stop.start && stop.trigger != Trigger::Restart))
    return;
  // While the kubelet is starting a pod, the delay before the stop signal has other reasons.
  if (awaitsFirstStart(stop.first->pod) && (container.hook.kind != HookKind::Sleep || !container.signalled))
    return;
  const BootTime until = container.signalled.value_or(container.ended().value_or(now));
  if (stop.byKubelet()) {
    // The time at which the kubelet began is unknown, but the spec gives the length of a finished sleep.
    if (container.signalled && container.hook.sleepSeconds > 0)
      container.hookStarted =
          until - std::chrono::seconds(std::min(container.hook.sleepSeconds, stop.graceSeconds()));
  } else if (container.hook.kind == HookKind::Sleep) {
    const auto slept = std::chrono::seconds(
        std::min(container.hook.sleepSeconds, std::max<int64_t>(stop.graceSeconds(), 1)));
    // The stop signal follows the sleep. If the signal is overdue, the kubelet has not started the sleep.
    if (container.signalled || container.ended()) {
      container.hookStarted = std::max(stop.start, until - slept);
    } else if (now < stop.start + slept + kWatchLag) {
      container.hookStarted = stop.start;
    }
  } else if (container.hook.kind == HookKind::Exec && !stop.first->late && !stop.lostEvents()) {
    // An interpreter can change a short command line so that its fingerprint no longer matches.
    container.hookStarted = timeOfEvent(cgroup.first(EventKind::Exec, [&](const KernelEvent& e) {
      return startsCommand(e) && e.at >= stop.start && e.at <= until;
    }));
    // The kubelet's time limit for a hook also runs while a starved runtime has yet to start the command.
    const auto grace = std::chrono::seconds(stop.graceSeconds());
    container.hookStartedLate =
        !container.hookStarted && container.signalSeen && grace > 0s && until - stop.start >= grace &&
        (container.anyExec || container.killed.value_or(BootTime::max()) - until < grace);
    if (container.hookStartedLate) container.hookStarted = until - grace;
  } else if (!stop.firstLook) {
    container.hookStarted = stop.start;
  }
}

ContainerMilestones observed(const ContainerEvents& cgroup, const StopMilestones& stop) {
  ContainerMilestones container{
      .id = cgroup.id, .name = cgroup.id, .appeared = cgroup.events.front()->at, .emptied = cgroup.emptied};
  if (const Container* spec = cgroup.spec)
    std::tie(container.name, container.hook, container.sidecar) =
        std::tie(spec->name, spec->preStop, spec->sidecar);
  readSignal(cgroup, container);
  readEnding(cgroup, container);
  readHookRun(cgroup, stop, container);
  return container;
}

// The last read of the counters has all the earlier counts. Counts that begin after a restart are of the
// next.
void readCounters(const Timeline& timeline, StopMilestones& stop) {
  const BootTime until = stop.trigger == Trigger::Restart ? stop.end : BootTime::max();
  for (const Occupancy& read : stop.reads) {
    if (read.traffic && read.at >= stop.window.noticed && read.traffic->since <= until)
      stop.traffic = &*read.traffic;
  }
  for (const KernelEvent& event : timeline.events) {
    if (event.kind == EventKind::Lost && event.at >= stop.window.from() && event.at <= until)
      stop.gaps.insert(Gap::LostEvents);
  }
}

}  // namespace

Signal forecastStop(const Thread& main, const Container* spec) {
  Signal signal{.number = declaredStopSignalOf(spec), .fate = Fate::Fatal, .child = main.child};
  if (hasSignal(main.caught, signal.number)) {
    signal.disposition = Disposition::Handler;
    signal.fate = Fate::Handled;
  } else if (hasSignal(main.blocked, signal.number)) {
    signal.fate = Fate::Blocked;
  } else if (hasSignal(main.ignored, signal.number)) {
    signal.disposition = Disposition::Ignore;
    signal.fate = Fate::Ignored;
  } else if (main.role == Role::Init) {
    signal.fate = Fate::Ignored;
  }
  return signal;
}

bool ContainerMilestones::diedOfStopSignal() const {
  return exitStatus && exitCodeOf(*exitStatus) == 128 + static_cast<int>(signal.number);
}

Moment ContainerMilestones::ended() const {
  for (const Moment moment : {oomKilled, killed, exited}) {
    if (moment) return moment;
  }
  return emptied;
}

const ContainerMilestones* StopMilestones::container(const std::string& id) const {
  const auto found = std::ranges::find(containers, id, &ContainerMilestones::id);
  return found == containers.end() ? nullptr : &*found;
}

Moment StopMilestones::firstAction() const {
  Moment acted;
  for (const ContainerMilestones& c : containers)
    acted = earliest(acted, earliest(c.hookStarted, c.signalled));
  return acted;
}

StopMilestones readContainers(Stop stop, const Timeline& timeline, BootTime now) {
  StopMilestones read{std::move(stop)};
  const Window& window = read.window;
  read.start = window.noticed;
  read.end = window.until.value_or(now);
  read.complete = window.until.has_value();
  readCounters(timeline, read);
  for (const ContainerEvents& cgroup : read.cgroups) read.containers.push_back(observed(cgroup, read));
  read.start = *earliest(read.start, read.firstAction());
  startAtDeleteRequest(timeline, read);

  const bool appsRun = std::ranges::any_of(
      read.containers, [](const ContainerMilestones& c) { return !c.sidecar && !c.emptied; });
  for (size_t i = 0; i < read.containers.size(); ++i) {
    ContainerMilestones& container = read.containers[i];
    if (read.firstLook && !container.signalSeen && !container.hookSeen && !(container.sidecar && appsRun))
      inferEarlierSteps(read, read.cgroups[i].spec, container);
    inferHook(read.cgroups[i], read, now, container);
    if ((container.emptied && !container.exited) || (container.killed && !container.signalSeen))
      read.gaps.insert(Gap::MissedEvents);
  }
  if (read.containers.empty()) read.traffic = nullptr;
  if (read.traffic != nullptr)
    std::tie(read.clients, read.monitors) = setMonitorsAside(*read.traffic, read.last->pod);
  return read;
}

}  // namespace ebb::diagnosis
