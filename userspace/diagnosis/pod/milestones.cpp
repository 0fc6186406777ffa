#include "diagnosis/pod/milestones.h"

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/pod/pod_cgroup.h"
#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

void readCgroup(const Timeline& timeline, const PodCgroup& cgroup, PodMilestones& milestones) {
  milestones.processesAlive = cgroup.populated;
  milestones.emptied = cgroup.emptied;
  milestones.removed = cgroup.removed;
  if (cgroup.removed && !cgroup.removalEvent && timeline.has(EventKind::Populated))
    milestones.gaps.insert(Gap::MissedEvents);

  // With a sandboxed runtime or an unknown cgroup layout, processes may run although none was found.
  if (timeline.events.empty() && milestones.views.front().pod.phase == PodPhase::Running) {
    milestones.gaps.insert(Gap::UnknownCgroups);
    if (!milestones.last->pod.finished() || milestones.graceSeconds() == 0) milestones.processesAlive.reset();
  }
}

void readSandboxes(PodMilestones& milestones) {
  milestones.sandboxHasNoProcess = std::ranges::none_of(milestones.sandboxes, &ContainerEvents::hadProcess);
  if (milestones.sandboxes.empty()) return;
  const ContainerEvents& last = milestones.sandboxes.back();
  milestones.sandboxAppeared = last.events.front()->at;
  if (milestones.sandboxHasNoProcess) return;
  const KernelEvent* kill = last.first(EventKind::Kill, [](const auto& /*any*/) { return true; });
  if (const KernelEvent* first = last.stopSignal != nullptr ? last.stopSignal : kill)
    milestones.sandboxKilled = first->at;
  BootTime stopped;
  for (const ContainerEvents& sandbox : milestones.sandboxes)
    stopped = std::max(stopped, sandbox.emptied.value_or(BootTime::max()));
  if (stopped != BootTime::max()) milestones.sandboxStopped = stopped;
  milestones.hadSandbox = stopped >= milestones.start;
}

bool hidesContainers(const Timeline& timeline, const Pod& pod) {
  bool populated = false;
  for (const KernelEvent& event : timeline.events) {
    if (event.kind != EventKind::Populated) continue;
    if (!event.container.empty() && pod.container(event.container) != nullptr) return false;
    populated = true;
  }
  return populated && !pod.runtimeClass.empty() && pod.containersRun();
}

std::vector<PluginRun> pluginRuns(const Timeline& timeline, const PodMilestones& milestones) {
  std::vector<PluginRun> runs;
  std::map<uint32_t, size_t> running;
  for (const KernelEvent& event : timeline.events) {
    // The runtime repeats DEL long after the pod was removed.
    const bool within =
        event.at >= milestones.start && event.at <= milestones.removed.value_or(BootTime::max());
    if (event.kind == EventKind::PluginStart && event.process && within) {
      running[event.pid()] = runs.size();
      runs.push_back({event.process->comm, event.at});
    } else if (const auto run = running.find(event.pid());
               event.kind == EventKind::PluginExit && run != running.end()) {
      runs[run->second].ended = event.at;
      runs[run->second].status = event.exitStatus.value_or(0);
      running.erase(run);
    }
  }
  return runs;
}

// Adds the run of a plugin that started before tracing did. Only the inspections show it. The BPF programs
// take its children for plugins, so the runs that began while it may have lasted count as a part of it.
void addEarlierRun(PodMilestones& milestones) {
  if (!milestones.firstLook || milestones.inspections.empty()) return;
  const Inspection& look = milestones.inspections.front();
  if (!look.networkTeardown) return;
  auto& runs = milestones.plugins;
  const auto again = std::ranges::find(runs, look.networkTeardown->comm, &PluginRun::name);
  if (again != runs.end() && again->started <= look.at) return;
  const auto without = std::ranges::find_if(milestones.inspections, [&](const Inspection& each) {
    return each.networkTeardown != look.networkTeardown;
  });
  Moment ended = earliest(milestones.reportedFinished, milestones.removed);
  if (without != milestones.inspections.end()) ended = earliest(ended, without->at);
  if (again != runs.end()) ended = earliest(ended, again->started);
  const auto next = std::ranges::lower_bound(runs, ended.value_or(BootTime::max()), {}, &PluginRun::started);
  // The chain's next plugins show its end more exactly.
  if (ended && next == runs.end() && !runs.empty() && runs.back().ended > std::prev(without)->at)
    ended = earliest(ended, runs.back().ended);
  runs.insert(runs.erase(runs.begin(), next), {look.networkTeardown->comm, milestones.start, ended});
}

// A CNI DEL runs a chain of plugins and stops at the first failure. The next DEL starts again with the first
// plugin.
void readNetwork(const Timeline& timeline, PodMilestones& milestones) {
  auto& runs = milestones.plugins = pluginRuns(timeline, milestones);
  addEarlierRun(milestones);
  for (size_t i = 0, top = 0; i < runs.size(); ++i) {
    const bool failed = runs[i].status != 0;
    const bool endsChain = failed || i + 1 == runs.size() || runs[i + 1].name == runs[top].name;
    if (!endsChain) continue;
    top = i + 1;
    if (failed || !runs[i].ended) continue;
    milestones.networkDown = runs[i].ended;
    runs.resize(i + 1);
  }
  if (runs.empty() || milestones.networkDown || (!milestones.removed && !milestones.reportedFinished)) return;
  // The runtime ignores some DEL failures, and the kubelet then goes on.
  milestones.networkDown = runs.back().ended.value_or(runs.back().started);
  if (!runs.back().ended) milestones.gaps.insert(Gap::MissedEvents);
}

void readStayingObject(PodMilestones& milestones) {
  const auto finished =
      std::ranges::find_if(milestones.views, [](const PodSeen& v) { return v.pod.finished(); });
  if (finished == milestones.views.end()) return;
  milestones.settled =
      finished->late ? std::min(finished->at, milestones.removed.value_or(finished->at)) : finished->at;
}

void readDeletedObject(PodMilestones& milestones) {
  if (!milestones.last->gone) return;
  milestones.gone = milestones.last->at;
  // The cgroup of a pod that had finished before its deletion is long gone, which shows no gap in the watch.
  const bool heardOnTime = milestones.window.from() <= milestones.removed.value_or(BootTime::max()) ||
                           milestones.last->at - milestones.first->at > kWatchLag ||
                           milestones.views.front().pod.finished();
  if (!milestones.last->late && heardOnTime) return;
  // The Pod was removed while the agent was not watching. The agent caused that delay, so it is not counted.
  if (milestones.removed) milestones.gone = std::min(*milestones.gone, *milestones.removed);
  for (const PodSeen& view : milestones.views) {
    if (!view.late && !view.gone && view.at < milestones.last->at - kWatchLag)
      milestones.gone = std::max(*milestones.gone, view.at);
  }
}

void readObject(PodMilestones& milestones) {
  readDeletedObject(milestones);
  milestones.settled = milestones.gone;
  if (milestones.byKubelet() && !isDeleting(*milestones.last)) readStayingObject(milestones);
}

// The kubelet removes the pod's cgroup only after it has unmounted the volumes. An inspection is better
// evidence, if it was taken since the pod's last change.
void readVolumes(const PodCgroup& cgroup, PodMilestones& milestones) {
  if (milestones.processesAlive != false || !milestones.cannotStart) return;
  const Moment removed = milestones.removed ? cgroup.removalEvent : Moment();
  const auto since = milestones.inspectionsIn(
      *std::max({milestones.emptied, milestones.cannotStart, removed}), BootTime::max());
  if (since.empty() || since.back().mountsUnknown || since.back().containersRun()) {
    if (removed) milestones.mountedVolumes.emplace();
    return;
  }
  std::set<std::string> volumes;
  for (const Mount& mount : since.back().mounts) volumes.insert(mount.volume);
  milestones.mountedVolumes.emplace(volumes.begin(), volumes.end());
}

// A node shutdown stops pods in groups by priority. A pod's wait for its group is not part of its teardown.
void startAtFirstAction(PodMilestones& milestones) {
  Moment first = earliest(milestones.firstAction(), milestones.emptied);
  for (const ContainerMilestones& container : milestones.containers)
    first = earliest(first, container.ended());
  milestones.start = first.value_or(milestones.start);
}

void readGaps(PodMilestones& milestones) {
  const bool heardLate =
      milestones.first->late || milestones.last->late || milestones.start < milestones.window.from();
  if (heardLate && !milestones.unannounced()) milestones.gaps.insert(Gap::MissedStart);
  if (std::ranges::any_of(milestones.inspections, &Inspection::mountsUnknown))
    milestones.gaps.insert(Gap::NoMountTable);
}

}  // namespace

bool PodMilestones::outlivedItsObject() const {
  if (!gone || first->pod.isStatic()) return false;
  return std::ranges::any_of(
      containers, [&](const ContainerMilestones& c) { return !c.emptied || *c.emptied > last->at; });
}

std::optional<PodMilestones> readPod(StopMilestones containers, const Timeline& timeline, BootTime now) {
  PodMilestones milestones{std::move(containers)};
  const PodSeen* first = milestones.first;
  const PodCgroup cgroup = readPodCgroup(timeline, milestones.window.noticed);
  readCgroup(timeline, cgroup, milestones);
  readSandboxes(milestones);
  if (milestones.trigger != Trigger::NodeDeletion) {
    milestones.deleted = first->at;
    if (milestones.containers.empty() && hidesContainers(timeline, first->pod))
      milestones.gaps.insert(Gap::SandboxedRuntime);
  }
  // Deleting a mirror pod stops no container, and a node shutdown may not have reached this pod yet.
  const bool stopping =
      milestones.emptied || std::ranges::any_of(milestones.containers, [](const ContainerMilestones& c) {
        return c.signalSeen || c.hookSeen;
      });
  const bool undeleted = milestones.byKubelet() && !isDeleting(*milestones.last);
  if ((first->pod.isStatic() || undeleted) && !stopping) return std::nullopt;
  if (milestones.byKubelet()) startAtFirstAction(milestones);
  const auto finished =
      std::ranges::find_if(timeline.views, [](const PodSeen& v) { return v.pod.finishedOnNode(); });
  if (finished != timeline.views.end()) milestones.reportedFinished = finished->at;
  readNetwork(timeline, milestones);
  milestones.unreachable = earliest(milestones.networkDown, milestones.removed);
  readObject(milestones);
  readGaps(milestones);
  if (const PodSeen* orphaned = timeline.firstOrphaned()) {
    milestones.orphaned = orphaned->at;
    milestones.start = std::min(milestones.start, orphaned->at);
  }
  milestones.cannotStart = whenStartsEnded(timeline, milestones, now);
  readVolumes(cgroup, milestones);
  milestones.complete = milestones.settled && milestones.removed && milestones.cannotStart;
  milestones.end = std::max(milestones.start,
                            milestones.complete ? std::max(*milestones.settled, *milestones.removed) : now);
  return milestones;
}

}  // namespace ebb::diagnosis
