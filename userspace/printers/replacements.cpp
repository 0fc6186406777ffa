// Puts into words the steps for which a disruption budget made a drain wait.
#include <algorithm>

#include "printers/render.h"

namespace ebb::printers {

std::vector<ReplacementStep> replacementsBehind(const DrainedPod& pod, const NodeTeardown::Status& status) {
  const auto block = std::ranges::find_if(status.causes, [&](const Cause& cause) {
    return cause.code == Code::EvictionBlocked && cause.pods &&
           std::ranges::count(*cause.pods, pod.pod.key()) > 0;
  });
  std::vector<ReplacementStep> steps;
  if (block == status.causes.end() || !pod.heldMs || !status.replacements) return steps;
  for (ReplacementStep step : *status.replacements) {
    step.startMs = std::max(step.startMs, *pod.heldMs);
    step.endMs = std::min(step.endMs.value_or(status.durationMs), pod.startMs.value_or(status.durationMs));
    if (step.budget == block->culprit && step.endMs > step.startMs) steps.push_back(std::move(step));
  }
  return steps;
}

std::string summary(const ReplacementStep& step) {
  static const std::map<Extensible<Reason>, std::string> kAwaited{
      {Reason::AwaitsCreation, "its end"},       {Reason::AwaitsNode, "a node"},
      {Reason::AwaitsVolume, "a volume"},        {Reason::AwaitsImage, "an image"},
      {Reason::AwaitsInit, "an init container"}, {Reason::AwaitsReadiness, "readiness"},
      {Reason::KeepsCrashing, "a crash loop"}};
  const auto awaited = kAwaited.find(step.facts.reason.value_or(Reason::AwaitsStart));
  return fmt::format("Replacement: {}, {}", valueOf(step.facts.names, "pod"),
                     awaited == kAwaited.end() ? "its start" : awaited->second);
}

}  // namespace ebb::printers
