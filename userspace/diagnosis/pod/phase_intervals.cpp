#include "diagnosis/pod/phase_intervals.h"

#include <algorithm>
#include <tuple>

namespace ebb::diagnosis {
namespace {

struct PhaseEnd {
  PhaseName endOf;
  Moment reached;
};

// Returns the container that finished last, or else the one that is furthest from finishing. If a sidecar is
// waiting for another container to stop, that other container is chosen.
const ContainerMilestones& leadOf(const PodMilestones& milestones) {
  return *std::ranges::max_element(milestones.containers, {}, [](const ContainerMilestones& c) {
    const bool waitsItsTurn = c.sidecar && !c.signalled;
    return std::tuple(c.emptied.value_or(BootTime::max()), !waitsItsTurn, c.ended().value_or(BootTime::max()),
                      c.signalled.value_or(BootTime::max()));
  });
}

// Without a container to signal, the kubelet's first visible step is to stop the sandbox or its network.
Moment noticedWithoutContainers(const PodMilestones& milestones) {
  if (milestones.byKubelet()) return milestones.start;
  if (!milestones.hadSandbox && milestones.first->pod.phase != PodPhase::Pending) return milestones.deleted;
  return milestones.sandboxStopping();
}

std::vector<PhaseEnd> containerPhaseEnds(const PodMilestones& milestones) {
  if (milestones.gaps.contains(Gap::SandboxedRuntime))
    return {{PhaseName::Shutdown, earliest(milestones.sandboxKilled, milestones.emptied)}};
  if (milestones.containers.empty()) return {{PhaseName::Notice, noticedWithoutContainers(milestones)}};
  const ContainerMilestones& lead = leadOf(milestones);
  // A hook, or the workload itself, can end a container that was never signalled.
  const Moment stopped = lead.signalled ? lead.signalled : lead.ended();
  const Moment acted = milestones.firstAction();
  std::vector<PhaseEnd> ends;
  if (acted && (lead.hookStarted || (lead.sidecar && acted != lead.signalled))) {
    ends = {{PhaseName::Notice, acted}, {PhaseName::Hook, stopped}};
  } else {
    ends = {{PhaseName::Notice, stopped}};
  }
  if (lead.signalled) ends.push_back({PhaseName::Shutdown, lead.ended()});
  ends.push_back({PhaseName::Kill, lead.emptied});
  return ends;
}

// containerd stops the sandbox and then runs DEL. CRI-O and cri-dockerd run DEL first, and CRI-O often has no
// sandbox process. There the first DEL shows that the runtime has gone on.
std::vector<PhaseEnd> sandboxPhaseEnds(const PodMilestones& milestones) {
  const Moment firstDel = milestones.firstDel();
  std::vector<PhaseEnd> ends;
  if (milestones.hadSandbox) {
    ends.push_back({PhaseName::Runtime, earliest(firstDel, milestones.sandboxStopped)});
  } else if (milestones.first->pod.runtime == "cri-o" && !milestones.containers.empty()) {
    ends.push_back(
        {PhaseName::Runtime, earliest(firstDel, earliest(milestones.reportedFinished, milestones.removed))});
  }
  if (firstDel) ends.push_back({PhaseName::Network, milestones.networkDown});
  return ends;
}

}  // namespace

std::vector<PhaseInterval> phaseIntervalsOf(const PodMilestones& milestones) {
  std::vector<PhaseEnd> ends = containerPhaseEnds(milestones);
  std::ranges::copy(sandboxPhaseEnds(milestones), std::back_inserter(ends));
  ends.push_back({PhaseName::Cleanup, milestones.removed});
  ends.push_back(
      {PhaseName::Api, milestones.settled ? std::max(milestones.settled, milestones.removed) : Moment()});

  std::vector<PhaseInterval> intervals;
  BootTime from = milestones.start;
  for (const auto& [phase, reached] : ends) {
    // The time before the first look goes to the phase that the agent found.
    if (reached && reached <= milestones.firstLook && !isOneOf(phase, {PhaseName::Hook, PhaseName::Api}))
      continue;
    const BootTime to = std::clamp(reached.value_or(milestones.end), from, milestones.end);
    if (to > from || !reached) intervals.push_back({phase, from, to});
    if (!reached) break;
    from = to;
  }
  return intervals;
}

}  // namespace ebb::diagnosis
