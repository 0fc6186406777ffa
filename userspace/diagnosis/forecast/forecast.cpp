#include "diagnosis/forecast/forecast.h"

#include <algorithm>

#include "diagnosis/forecast/pod_forecast.h"

namespace ebb::diagnosis {
namespace {

// These allow time for the kubelet, the runtime and the network. Twenty healthy pods that terminate together
// take 3.5 s on two idle cores, and four times as long on busy cores.
constexpr int64_t kPlatformMs = 5000;
constexpr int64_t kPlatformPerPodMs = 500;

std::vector<std::string> unknownsOf(const std::vector<Candidate>& candidates, const NodeTracer* tracer) {
  std::vector<std::string> unsampled;
  std::vector<std::string> finalized;
  for (const Candidate& candidate : candidates) {
    const Pod& pod = candidate.pod;
    if (pod.phase == PodPhase::Running && !isSampled(pod, tracer)) unsampled.push_back(pod.meta.key());
    if (!pod.meta.finalizers.empty())
      finalized.push_back(fmt::format("{} ({})", pod.meta.key(), join(pod.meta.finalizers, ", ")));
  }
  std::vector<std::string> unknowns;
  if (tracer == nullptr) {
    unknowns.emplace_back("The node has no running agent, so any process may ignore its stop signal.");
  } else if (!unsampled.empty()) {
    unknowns.push_back(
        fmt::format("The agent has not yet checked whether these pods ignore their stop signal: {}.",
                    join(unsampled, ", ")));
  }
  if (!finalized.empty())
    unknowns.push_back(fmt::format("The bounds assume that these finalizers are removed at once: {}.",
                                   join(finalized, ", ")));
  unknowns.emplace_back(
      "Only past teardowns show how long a handler or hook takes, and which stop signal an image sets.");
  unknowns.emplace_back("A new fault, such as a stuck volume, network or disk, cannot be predicted.");
  return unknowns;
}

// Returns what keeps the drainer from starting at all, or can come in its place.
std::vector<std::string> obstaclesOf(const Drain& drain, const std::vector<Candidate>& candidates) {
  std::vector<std::string> notes;
  if (const Mark& mark = drain.drainer.nodeOptOut; hasMark(drain.node, mark))
    notes.push_back(fmt::format("{} does not choose this node by itself, because of its annotation {}.",
                                drain.drainer.name, mark.key));
  if (const Drainer& preemption = preemptionOf(drain.node);
      !preemption.name.empty() && drain.drainer.honoursBudgets)
    notes.push_back(
        fmt::format("This is a spot node. A preemption ignores budgets, and --drainer={} forecasts one.",
                    preemption.name));
  if (&drain.drainer != &kKubectl) return notes;
  const auto needs = [&](const char* flag, const char* why, const auto& test) {
    const auto found = std::ranges::find_if(candidates, test, &Candidate::pod);
    if (found != candidates.end())
      notes.push_back(fmt::format("kubectl drain evicts nothing without {}, because pod {} has {}.", flag,
                                  found->pod.meta.key(), why));
  };
  needs("--force", "no controller", [](const Pod& pod) { return !pod.workload && !pod.finished(); });
  needs("--delete-emptydir-data", "an emptyDir",
        [](const Pod& pod) { return pod.usesEmptyDir && !pod.finished(); });
  return notes;
}

void applyLimit(const Drainer& drainer, Forecast& forecast) {
  if (drainer.limit == 0s) return;
  const bool forces = drainer.atLimit == AtLimit::Forces;
  forecast.limit =
      fmt::format("{} {} after {}", drainer.name, forces ? "ends the pods that remain" : "gives up",
                  formatDuration(drainer.limit));
  const int64_t limitMs = toMillis(drainer.limit);
  if (drainer.atLimit == AtLimit::GivesUpEvicting && !forecast.blocked()) return;
  forecast.exceedsLimit = !forces && forecast.upperMs > limitMs;
  forecast.upperMs = std::min(forecast.upperMs.value_or(limitMs), limitMs);
  forecast.lowerMs = std::min(forecast.lowerMs, limitMs);
}

}  // namespace

Forecast forecastDrain(const Drain& drain, std::vector<Candidate> candidates) {
  Drainer drainer = drain.drainer;
  if (drain.claim != nullptr) drainer.limit = drain.claim->gracePeriod.value_or(drainer.limit);
  const bool isChosen = drain.node.meta.deleting();
  std::erase_if(candidates, [&](const Candidate& each) {
    const bool isAwaited = drainer.waitsFor(each.pod) && !(each.pod.finished() && drainer.givesUpAfter > 0s);
    return !isAwaited && (isChosen || !choicePreventedBy(each.pod, drainer, each.hasBudget, drain.now));
  });
  std::map<int, std::vector<const Candidate*>> groups;
  for (const Candidate& candidate : candidates) groups[drainer.groupOf(candidate.pod)].push_back(&candidate);

  Forecast forecast{.node = drain.node.meta.name, .upperMs = 0, .drainer = std::string(drainer.name)};
  // The pods of a group are evicted together, and the groups follow each other.
  for (const auto& [number, group] : groups) {
    int64_t lowerMs = 0;
    int64_t upperMs = 0;
    for (const Candidate* candidate : group) {
      PodForecast& pod = forecast.pods.emplace_back(
          forecastPod(*candidate, {drain.node, drainer, drain.claim, drain.tracer, drain.now}));
      if (pod.upperMs) *pod.upperMs += kPlatformMs + kPlatformPerPodMs * std::ssize(group);
      lowerMs = std::max(lowerMs, pod.lowerMs);
      upperMs = std::max(upperMs, pod.upperMs.value_or(0));
      if (!pod.upperMs) forecast.upperMs.reset();
    }
    forecast.lowerMs += lowerMs;
    if (forecast.upperMs) *forecast.upperMs += upperMs;
  }
  std::ranges::stable_sort(forecast.pods, std::greater{}, [](const PodForecast& pod) {
    return std::tuple(severityOf(pod.prospect), pod.lowerMs, pod.upperMs);
  });
  if (drainer.minDrain > 0s && !isChosen) {
    // The drainer counts from a timestamp in whole seconds.
    forecast.lowerMs = std::max(forecast.lowerMs, toMillis(drainer.minDrain - 1s));
    if (forecast.upperMs)
      forecast.upperMs = std::max(*forecast.upperMs, toMillis(drainer.minDrain) + kPlatformMs);
  }
  applyLimit(drainer, forecast);
  forecast.unknowns = obstaclesOf(drain, candidates);
  if (!candidates.empty())
    std::ranges::move(unknownsOf(candidates, drain.tracer), std::back_inserter(forecast.unknowns));
  return forecast;
}

}  // namespace ebb::diagnosis
