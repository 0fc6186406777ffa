#include "diagnosis/node/replacement.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kMaxReplacementSteps = 32;

// The kubelet reports these in a container's status or in an Event.
constexpr auto kStartSteps = std::to_array<std::pair<std::string_view, Reason>>({
    {"FailedMount", Reason::AwaitsVolume},
    {"FailedMapVolume", Reason::AwaitsVolume},
    {"FailedAttachVolume", Reason::AwaitsVolume},
    {"Pulling", Reason::AwaitsImage},
    {"ErrImagePull", Reason::AwaitsImage},
    {"ErrImageNeverPull", Reason::AwaitsImage},
    {"ImagePullBackOff", Reason::AwaitsImage},
    {"InvalidImageName", Reason::AwaitsImage},
    {"FailedCreatePodSandBox", Reason::AwaitsStart},
    {"CreateContainerConfigError", Reason::AwaitsStart},
    {"CreateContainerError", Reason::AwaitsStart},
    {"Pulled", Reason::AwaitsStart},
});

std::string withoutFullStop(std::string_view message) {
  return printable(message.substr(0, message.find_last_not_of(". \n") + 1));
}

std::optional<Facts> startStepNamed(const std::string& reason, const std::string& message) {
  const auto* const row = std::ranges::find(kStartSteps, reason, &std::pair<std::string_view, Reason>::first);
  if (row == kStartSteps.end()) return std::nullopt;
  return Facts{.reason = row->second,
               .names = {{"error", reason == "Pulled" ? "" : withoutFullStop(message)}}};
}

Facts stepOfContainer(const StartingPod& pod, const StartingPod::Container& container) {
  const auto about = [&](Reason reason) {
    return Facts{.reason = reason, .names = {{"container", container.name}}};
  };
  if (auto step = startStepNamed(container.waitingReason, container.waitingMessage)) return *step;
  if (container.restarted && !container.running) return about(Reason::KeepsCrashing);
  if (container.running) {
    Facts step = about(container.init ? Reason::AwaitsInit : Reason::AwaitsReadiness);
    if (!container.init) step.names["probe"] = container.inStartupProbe ? "startup" : "readiness";
    return step;
  }
  for (auto event = pod.events.rbegin(); event != pod.events.rend(); ++event) {
    if (auto step = startStepNamed(event->reason, event->message)) return *step;
  }
  // A slow attach gets its first Event only after two minutes.
  return {.reason = pod.hasClaims && !pod.hasSandbox ? Reason::AwaitsVolume : Reason::AwaitsStart};
}

Facts stepOfPod(const StartingPod& pod) {
  if (!pod.scheduled)
    return {.reason = Reason::AwaitsNode, .names = {{"error", withoutFullStop(pod.schedulerMessage)}}};
  const auto next = std::ranges::find(pod.containers, false, &StartingPod::Container::done);
  return next == pod.containers.end() ? Facts{.reason = Reason::AwaitsReadiness}
                                      : stepOfContainer(pod, *next);
}

bool isSameStep(const Facts& a, const Facts& b) {
  return a.reason == b.reason && valueOf(a.names, "pod") == valueOf(b.names, "pod");
}

int64_t lengthOfStep(const ReplacementStep& step) {
  return step.endMs ? *step.endMs - step.startMs : INT64_MAX;
}

}  // namespace

std::optional<WaitingOn> replacementWaitOf(const BudgetStatus& budget, const StartingPod* starting,
                                           const std::string& terminating) {
  if (budget.neverAllows() || (starting == nullptr && terminating.empty())) return std::nullopt;
  Facts facts = starting == nullptr ? Facts{.reason = Reason::AwaitsCreation} : stepOfPod(*starting);
  facts.names["pod"] = starting == nullptr ? terminating : starting->meta.name;
  std::erase_if(facts.names, [](const auto& name) { return name.second.empty(); });
  facts.current = true;
  return waitOf(WaitKind::Replacement, std::move(facts));
}

void followReplacements(NodeTeardown::Status& status, const NodeFacts& facts) {
  std::map<std::string, const Facts*> waits;
  for (const NodePod& pod : facts.pods) {
    if (!status.complete() && !pod.deletedAt && pod.blocked && pod.blocked->waitingOn)
      waits[pod.blocked->culprit] = &pod.blocked->waitingOn->facts;
  }
  if (waits.empty() && !status.replacements) return;
  std::vector<ReplacementStep>& steps =
      status.replacements ? *status.replacements : status.replacements.emplace();
  for (ReplacementStep& step : steps) {
    if (step.endMs) continue;
    if (const auto now = waits.find(step.budget);
        now != waits.end() && isSameStep(*now->second, step.facts)) {
      step.facts = *waits.extract(now).mapped();
    } else {
      step.endMs = std::max(status.durationMs, step.startMs);
      step.facts.current = false;
    }
  }
  for (const auto& [budget, wait] : waits) steps.push_back({budget, status.durationMs, std::nullopt, *wait});
  while (steps.size() > kMaxReplacementSteps) steps.erase(std::ranges::min_element(steps, {}, lengthOfStep));
}

std::optional<WaitingOn> waitBehindBudget(const NodeTeardown::Status& status, const std::string& budget) {
  if (!status.replacements) return std::nullopt;
  const ReplacementStep* longest = nullptr;
  for (const ReplacementStep& step : *status.replacements) {
    if (step.budget == budget && (longest == nullptr || lengthOfStep(step) > lengthOfStep(*longest)))
      longest = &step;
  }
  return longest == nullptr ? std::nullopt : std::optional(waitOf(WaitKind::Replacement, longest->facts));
}

}  // namespace ebb::diagnosis
