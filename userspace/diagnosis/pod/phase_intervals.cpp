#include "diagnosis/pod/phase_intervals.h"

#include <algorithm>
#include <tuple>

namespace ebb::teardown {
namespace {

struct Milestone {
  PhaseName endOf;
  Moment reached;
};

// The container that finished last, or else the one that is furthest from finishing. A sidecar that
// waits for its turn is not that one: the container that it waits for is.
const ContainerStory& leadOf(const Story& story) {
  return *std::ranges::max_element(story.containers, {}, [](const ContainerStory& c) {
    const bool waitsItsTurn = c.sidecar && !c.signalled;
    return std::tuple(c.emptied.value_or(BootTime::max()), !waitsItsTurn, c.ended().value_or(BootTime::max()),
                      c.signalled.value_or(BootTime::max()));
  });
}

std::vector<Milestone> containerMilestones(const Story& story) {
  if (story.containers.empty())
    return {{PhaseName::Notice, story.stoppedByKubelet() ? story.start : story.deleted}};
  const ContainerStory& lead = leadOf(story);
  // A hook, or the workload itself, can end a container that was never signalled.
  const Moment stopped = lead.signalled ? lead.signalled : lead.ended();
  const Moment acted = story.firstAction();
  std::vector<Milestone> milestones;
  if (acted && (lead.hookStarted || (lead.sidecar && acted != lead.signalled))) {
    milestones = {{PhaseName::Notice, acted}, {PhaseName::Hook, stopped}};
  } else {
    milestones = {{PhaseName::Notice, stopped}};
  }
  if (lead.signalled) milestones.push_back({PhaseName::Shutdown, lead.ended()});
  milestones.push_back({PhaseName::Kill, lead.emptied});
  return milestones;
}

}  // namespace

std::vector<Stretch> stretchesOf(const Story& story) {
  std::vector<Milestone> milestones = containerMilestones(story);
  if (story.hadSandbox) milestones.push_back({PhaseName::Runtime, story.sandboxStopped});
  if (!story.plugins.empty()) milestones.push_back({PhaseName::Network, story.networkDown});
  milestones.push_back({PhaseName::Cleanup, story.removed});
  milestones.push_back({PhaseName::Api, story.settled});

  std::vector<Stretch> stretches;
  BootTime from = story.start;
  for (const auto& [phase, reached] : milestones) {
    const BootTime to = std::clamp(reached.value_or(story.end), from, story.end);
    if (to > from || !reached) stretches.push_back({phase, from, to});
    if (!reached) break;
    from = to;
  }
  return stretches;
}

}  // namespace ebb::teardown
