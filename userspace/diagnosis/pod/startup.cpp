#include "diagnosis/pod/startup.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// A working kubelet creates a pod's cgroup within this time after it hears of the pod.
constexpr Duration kPickupTime = 2s;
// The agent waits this long for an inspection that shows whether the kubelet works.
constexpr Duration kPickupPatience = 10s;

// The kubelet stops the sandbox after the containers. If the sandbox died first, the kubelet may be replacing
// it. CRI-O often runs no sandbox process, and then the first DEL shows the same step.
Moment sandboxTeardown(const PodMilestones& milestones) {
  const bool hasNoSandbox = milestones.sandboxHasNoProcess && !milestones.containers.empty();
  const Moment began = hasNoSandbox ? milestones.firstDel() : milestones.sandboxKilled;
  const bool last = std::ranges::all_of(
      milestones.containers, [&](const ContainerMilestones& c) { return c.ended() && c.ended() <= began; });
  return last && began >= milestones.start ? began : Moment();
}

// A pod that was force-deleted before it had a cgroup may be one that the kubelet is about to start.
bool mayStillBePickedUp(const Timeline& timeline, const PodMilestones& milestones, BootTime now) {
  const PodSeen& last = *milestones.last;
  if (!timeline.events.empty() || last.late || milestones.views.front().pod.phase != PodPhase::Pending)
    return false;
  if (milestones.inspections.empty()) return now < last.at + kPickupPatience;
  BootTime workingSince = last.at;
  for (const Inspection& inspection : milestones.inspections) {
    const bool stopped = std::ranges::any_of(inspection.daemons, [](const Daemon& daemon) {
      return daemon.component == Component::Kubelet && daemon.state == DaemonState::Stopped;
    });
    if (stopped) workingSince = std::max(workingSince, inspection.at);
  }
  return milestones.inspections.back().at < workingSince + kPickupTime;
}

}  // namespace

std::vector<const Container*> containersToStart(const Pod& pod) {
  std::vector<const Container*> next;
  if (pod.finished()) return next;
  for (const Container& container : pod.containers) {
    if (container.init && pod.phase == PodPhase::Pending) {
      // Each init container must succeed, or run if it is a sidecar, before anything after it starts.
      if (container.sidecar ? container.running : container.exitCode == 0) continue;
      if (!container.running) next.push_back(&container);
      break;
    }
    if (!container.running && (!container.init || container.sidecar)) next.push_back(&container);
  }
  return next;
}

bool awaitsFirstStart(const Pod& pod) {
  return std::ranges::any_of(containersToStart(pod), [](const Container* c) { return c->id.empty(); });
}

Moment whenStartsEnded(const Timeline& timeline, const PodMilestones& milestones, BootTime now) {
  Moment lastStart;
  Moment podCgroupRemoved;
  for (const KernelEvent& event : timeline.events) {
    if (event.kind == EventKind::Created) lastStart = event.at;
    if (event.kind == EventKind::Removed && event.container.empty()) podCgroupRemoved = event.at;
  }
  Moment ended = milestones.reportedFinished;
  for (const Moment evidence : {sandboxTeardown(milestones), podCgroupRemoved}) {
    if (evidence >= lastStart) ended = earliest(ended, evidence);
  }
  if (ended || !milestones.settled || mayStillBePickedUp(timeline, milestones, now)) return ended;
  return milestones.removed;
}

}  // namespace ebb::diagnosis
