// Finds what a stop left behind in the node's network.
#include "diagnosis/pod/harms.h"

namespace ebb::diagnosis {

// containerd repeats a failed DEL until it succeeds, and CRI-O goes on.
std::optional<Harm> networkNotReleased(const PodMilestones& milestones) {
  const bool hadNetwork = milestones.sandboxAppeared || !milestones.containers.empty();
  const bool wentOn =
      milestones.reportedFinished || (milestones.removed && milestones.first->pod.runtime == "cri-o");
  if (!hadNetwork || !wentOn || milestones.lostEvents() || milestones.plugins.empty()) return std::nullopt;
  const PluginRun& last = milestones.plugins.back();
  if (last.status == 0) return std::nullopt;
  return harmOf(HarmCode::NetworkNotReleased, Basis::Observed,
                {.exitCode = exitCodeOf(last.status), .names = {{"plugin", last.name}}});
}

}  // namespace ebb::diagnosis
