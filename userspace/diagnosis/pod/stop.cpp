#include "diagnosis/pod/stop.h"

#include <algorithm>
#include <csignal>
#include <map>

#include "diagnosis/pod/pod_cgroup.h"
#include "ebb/bpf/runtime_name.h"

namespace ebb::diagnosis {
namespace {

// Returns when the cgroup last became empty, if it still is. A new container's cgroup can be empty for a
// moment while processes join it.
Moment emptySince(const ContainerEvents& cgroup) {
  Moment since = cgroup.events.front()->at;
  for (const KernelEvent* event : cgroup.events) {
    if (isOneOf(event->kind, {EventKind::Populated, EventKind::Exec, EventKind::Signal})) since.reset();
    if (event->kind == EventKind::Emptied || (event->kind == EventKind::Removed && !since)) since = event->at;
  }
  return since;
}

std::vector<ContainerEvents> cgroupsOf(const Timeline& timeline) {
  std::map<std::string_view, ContainerEvents> byId;
  for (const KernelEvent& event : timeline.events) {
    if (!event.container.empty()) byId[event.container].events.push_back(&event);
  }
  std::vector<ContainerEvents> cgroups;
  for (auto& [id, cgroup] : byId) {
    cgroup.id = id;
    cgroup.emptied = emptySince(cgroup);
    for (const PodSeen& view : timeline.views) {
      if (cgroup.spec == nullptr) cgroup.spec = view.pod.container(cgroup.id);
    }
    cgroups.push_back(std::move(cgroup));
  }
  return cgroups;
}

// An image can stop on one of these signals, but they usually ask for a reload.
bool mayBeReload(const KernelEvent& event) {
  const auto number = static_cast<int>(event.signal->number);
  return number == SIGHUP || number == SIGUSR1 || number == SIGUSR2 || number == SIGWINCH;
}

// Returns the first signal in the last series of equal signals from the runtime.
const KernelEvent* lastSeriesOf(const ContainerEvents& cgroup, Duration grace) {
  const KernelEvent* first = nullptr;
  for (const KernelEvent* event : cgroup.events) {
    if (event->kind != EventKind::Signal || !isFromRuntimeToMain(*event)) continue;
    if (first == nullptr || first->signal->number != event->signal->number || event->at - first->at > grace)
      first = event;
  }
  return first;
}

// The runtime sends the same signal for a restart, and any signal on request, so the window decides.
const KernelEvent* stopSignalOf(const ContainerEvents& cgroup, const Stop& stop) {
  const BootTime from = stop.window.from();
  for (const bool orReload : {false, true}) {
    const KernelEvent* signal = cgroup.first(EventKind::Signal, [&](const KernelEvent& e) {
      return isFromRuntimeToMain(e) && e.at >= from && (orReload || !mayBeReload(e));
    });
    if (signal != nullptr) return signal;
  }
  // The agent may have heard of the stop late.
  const Duration grace = std::chrono::seconds(std::max(stop.graceSeconds(), longestGraceOf(stop.first->pod)));
  const KernelEvent* signal = lastSeriesOf(cgroup, grace);
  if (signal == nullptr) return nullptr;
  const bool terminates = signal->signal->number == SIGTERM;
  const bool inForce = *earliest(from, emptySince(cgroup)) - signal->at <= grace + 2 * kMinGrace;
  const bool wasKilled = cgroup.first(EventKind::Kill, [&](const KernelEvent& e) {
    return e.pid() == signal->pid();
  }) != nullptr;
  const bool fits = wasKilled || (stop.first->late && (terminates || inForce)) ||
                    (inForce && (terminates || cgroup.emptied));
  return fits ? signal : nullptr;
}

// A scan finds cgroups in any order, so only their processes show their age. An empty one comes last.
BootTime creationOf(const ContainerEvents& cgroup, const Stop& stop) {
  if (cgroup.events.front()->kind == EventKind::Created) return cgroup.events.front()->at;
  const Thread* main = stop.inspections.empty() ? nullptr : mainThreadOf(stop.inspections.front(), cgroup.id);
  if (main != nullptr) return main->startedAt;
  return cgroup.hadProcess() ? cgroup.events.front()->at : BootTime::max();
}

// containerd ends a sandbox with SIGKILL. CRI-O sends it a stop signal, but only after its containers or its
// network have gone.
bool isStoppedLikeSandbox(const ContainerEvents& cgroup, const Stop& stop, const Timeline& timeline) {
  if (cgroup.stopSignal == nullptr) return true;
  const BootTime signalled = cgroup.stopSignal->at;
  const auto endedEarlier = [&](const ContainerEvents& other) {
    return &other == &cgroup || (other.emptied && other.emptied <= signalled);
  };
  const auto cameEarlier = [&](EventKind kind) {
    return std::ranges::any_of(timeline.events, [&](const KernelEvent& e) {
      return e.kind == kind && e.at >= stop.window.from() && e.at < signalled;
    });
  };
  return cameEarlier(EventKind::PluginStart) ||
         (cameEarlier(EventKind::Signal) && std::ranges::all_of(stop.cgroups, endedEarlier));
}

// Moves the sandboxes out of `stop.cgroups`. A sandbox has no entry in the pod's status. The same is true of
// a container that is still starting, but that one is created while its sandbox exists.
void takeSandboxes(Stop& stop, const Timeline& timeline) {
  std::vector<std::pair<BootTime, const ContainerEvents*>> unlisted;
  for (const ContainerEvents& cgroup : stop.cgroups) {
    if (cgroup.spec == nullptr) unlisted.emplace_back(creationOf(cgroup, stop), &cgroup);
  }
  std::ranges::sort(unlisted);
  Moment existsUntil;
  for (const auto& [created, cgroup] : unlisted) {
    if (existsUntil >= created || !isStoppedLikeSandbox(*cgroup, stop, timeline)) continue;
    const KernelEvent* removal = cgroup->first(EventKind::Removed, [](const auto& /*any*/) { return true; });
    const Moment removed = removal == nullptr ? Moment() : removal->at;
    existsUntil = (cgroup->hadProcess() ? cgroup->emptied : removed).value_or(BootTime::max());
    stop.sandboxes.push_back(*cgroup);
  }
  // A container can outlive a sandbox whose shim was killed. The runtime has forgotten it, and does not stop
  // it.
  const auto isOfEarlierSandbox = [&](const ContainerEvents& cgroup) {
    return stop.sandboxes.size() > 1 && cgroup.spec == nullptr && cgroup.stopSignal == nullptr &&
           creationOf(cgroup, stop) < creationOf(stop.sandboxes.back(), stop);
  };
  std::erase_if(stop.cgroups, [&](const ContainerEvents& cgroup) {
    return std::ranges::count(stop.sandboxes, cgroup.id, &ContainerEvents::id) > 0 ||
           isOfEarlierSandbox(cgroup);
  });
}

// A container that has just started has no ID in the status yet. Returns its spec if only one can match.
const Container* onlyUnidentified(const Stop& stop) {
  const Container* only = nullptr;
  for (const Container& spec : stop.last->pod.containers) {
    const bool runs = spec.running && std::ranges::count(stop.cgroups, spec.id, &ContainerEvents::id) > 0;
    if (spec.exitCode == 0 || runs) continue;
    if (only != nullptr) return nullptr;
    only = &spec;
  }
  return only;
}

bool endedBefore(const ContainerEvents& cgroup, const Stop& stop) {
  if (!cgroup.emptied || *cgroup.emptied >= stop.window.noticed) return false;
  if (cgroup.stopSignal == nullptr) return true;
  // The kubelet reports a container as `running` until its whole pod has stopped.
  const Container* before = stop.views.front().pod.container(cgroup.id);
  const bool recent = *cgroup.emptied >= stop.window.noticed - 1min;
  return before == nullptr || !(before->running || (recent && stop.unannounced()));
}

Trigger triggerOf(const PodSeen& leaving, const PodSeen& last) {
  if (isDeleting(leaving)) return Trigger::Deletion;
  if (leaving.nodeShuttingDown) return Trigger::NodeShutdown;
  return leaving.pod.completing && last.pod.stopReason.empty() ? Trigger::Completion : Trigger::Kubelet;
}

// Returns the first sign of the container's restart. A signal or a hook counts only if the end follows within
// the grace period.
const KernelEvent* firstStepOf(ContainerEvents& cgroup, Duration grace, BootTime now) {
  const BootTime oldest = cgroup.emptied.value_or(now) - grace - 2 * kMinGrace;
  const KernelEvent* signal = lastSeriesOf(cgroup, grace);
  const auto endsMain = [&](const KernelEvent& e) { return signal != nullptr && e.pid() == signal->pid(); };
  // A process that is stuck in the kernel outlasts its grace period.
  if (signal != nullptr && (signal->at >= oldest || cgroup.first(EventKind::Kill, endsMain) != nullptr))
    return cgroup.stopSignal = signal;
  const KernelEvent* hook = cgroup.first(EventKind::Exec, [&](const KernelEvent& e) {
    return cgroup.spec->preStop.kind == HookKind::Exec && e.fingerprint == cgroup.spec->preStop.fingerprint &&
           e.at >= oldest;
  });
  if (hook != nullptr) return hook;
  const KernelEvent* exit =
      cgroup.first(EventKind::Exit, [](const KernelEvent& e) { return e.role == Role::Init; });
  const BootTime ended = exit != nullptr ? exit->at : cgroup.emptied.value_or(now);
  return cgroup.first(EventKind::OomKill, [&](const KernelEvent& e) {
    return e.role == Role::Init || e.at > ended - kExitAfterOomKill;
  });
}

}  // namespace

bool isFromRuntimeToMain(const KernelEvent& event) {
  return event.signal && event.role != Role::Descendant && event.signal->fate != Fate::TooLate &&
         (!event.signal->sender || ebb_is_runtime(event.signal->sender->comm.c_str()) != 0);
}

std::span<const Inspection> takenIn(std::span<const Inspection> inspections, BootTime from, BootTime to) {
  const auto begin = std::ranges::lower_bound(inspections, from, {}, &Inspection::at);
  return {begin, std::ranges::upper_bound(begin, inspections.end(), to, {}, &Inspection::at)};
}

int64_t longestGraceOf(const Pod& pod) {
  int64_t longest = pod.graceSeconds;
  for (const Probe& probe : pod.probes) longest = std::max(longest, probe.graceSeconds.value_or(0));
  return longest;
}

std::optional<Stop> podStopOf(const Timeline& timeline) {
  const PodSeen* leaving = timeline.firstLeaving();
  const PodSeen* first = leaving != nullptr ? leaving : timeline.firstOrphaned();
  if (first == nullptr) return std::nullopt;
  Stop stop{.name = first->pod.meta.uid,
            .trigger = leaving == nullptr ? Trigger::NodeDeletion : triggerOf(*first, timeline.views.back()),
            .window = {first->at, readPodCgroup(timeline, first->at).removed},
            .first = first,
            .last = &timeline.views.back(),
            .views = timeline.views,
            .inspections = timeline.inspections,
            .reads = timeline.occupancy};
  if (leaving == nullptr) return stop;
  stop.cgroups = cgroupsOf(timeline);
  for (ContainerEvents& cgroup : stop.cgroups) {
    if (!cgroup.emptied) cgroup.emptied = stop.window.until;
    cgroup.stopSignal = stopSignalOf(cgroup, stop);
  }
  takeSandboxes(stop, timeline);
  const Container* unidentified = onlyUnidentified(stop);
  std::erase_if(stop.cgroups, [&](const ContainerEvents& cgroup) { return endedBefore(cgroup, stop); });
  for (ContainerEvents& cgroup : stop.cgroups) {
    if (cgroup.spec == nullptr) cgroup.spec = unidentified;
  }
  return stop;
}

std::optional<Stop> restartOf(const Timeline& timeline, const Timeline& samples, const std::string& id,
                              const std::string& name, BootTime now) {
  if (timeline.views.empty()) return std::nullopt;
  const PodSeen& view = timeline.views.back();
  std::vector<ContainerEvents> cgroups = cgroupsOf(timeline);
  std::erase_if(cgroups, [&](const ContainerEvents& each) { return each.id != id; });
  const auto spec = std::ranges::find(view.pod.containers, name, &Container::name);
  if (cgroups.empty() || spec == view.pod.containers.end()) return std::nullopt;
  cgroups.front().spec = &*spec;
  const KernelEvent* first =
      firstStepOf(cgroups.front(), std::chrono::seconds(longestGraceOf(view.pod)), now);
  if (first == nullptr) return std::nullopt;
  const Moment emptied = cgroups.front().emptied;
  return Stop{.trigger = Trigger::Restart,
              .window = {first->at, emptied},
              .first = &view,
              .last = &view,
              .views = timeline.views,
              .inspections = takenIn(samples.inspections, first->at, emptied.value_or(BootTime::max())),
              .reads = samples.occupancy,
              .cgroups = std::move(cgroups)};
}

const Thread* mainThreadOf(const Inspection& inspection, const std::string& container) {
  const Thread* main = nullptr;
  for (const Thread& thread : inspection.threads) {
    if (thread.container != container || thread.role == Role::Descendant || !thread.leads()) continue;
    if (main == nullptr || thread.startedAt < main->startedAt) main = &thread;
  }
  return main;
}

}  // namespace ebb::diagnosis
