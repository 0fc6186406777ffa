#include "diagnosis/forecast/forecast.h"

#include <algorithm>

#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/api_only.h"
#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {
namespace {

// These allow time for the kubelet, the runtime and the network. Twenty healthy pods that terminate together
// take 3.5 s on two idle cores, and four times as long on busy cores.
constexpr int64_t kPlatformMs = 5000;
constexpr int64_t kPlatformPerPodMs = 500;
// With this many past teardowns and no SIGKILL in any, the upper bound is twice the longest of them.
constexpr size_t kEnoughHistory = 3;

bool wasKilled(const PodTeardown& record) {
  return std::ranges::any_of(record.status.containers,
                             [](const ContainerStop& c) { return c.killMs.has_value(); });
}

// Returns the past teardowns that show how the workload behaves when it gets its full grace period.
std::vector<const PodTeardown*> comparableTeardowns(const Candidate& candidate) {
  std::vector<const PodTeardown*> records;
  for (const PodTeardown& record : candidate.history) {
    const PodTeardown::Status& status = record.status;
    if (status.complete() && status.evidence == Evidence::Kernel && !status.forced &&
        !status.containers.empty())
      records.push_back(&record);
  }
  return records;
}

// An image can set another stop signal with STOPSIGNAL, and only a past teardown shows that.
std::optional<bool> stopsByAnotherSignal(const std::vector<const PodTeardown*>& past,
                                         const std::string& container) {
  if (past.empty()) return std::nullopt;
  const auto& stops = past.back()->status.containers;
  const auto stop = std::ranges::find(stops, container, &ContainerStop::name);
  if (stop == stops.end() || stop->signal.empty()) return std::nullopt;
  return stop->signal != "SIGTERM" && stop->fate != Fate::Ignored;
}

ptrdiff_t severityOf(ForecastResult result) {
  using enum ForecastResult;
  static constexpr std::array kBestToWorst{Stops, MayBeKilled, Killed, Blocks};
  return std::ranges::find(kBestToWorst, result) - kBestToWorst.begin();
}

void raise(PodForecast& forecast, ForecastResult prospect, const Extensible<Code>& code, std::string reason) {
  if (severityOf(prospect) < severityOf(forecast.prospect) ||
      (prospect == forecast.prospect && forecast.code))
    return;
  forecast.prospect = prospect;
  forecast.code = code;
  forecast.reason = std::move(reason);
}

void considerIgnoredSignal(const Pod& pod, const DeafContainer& deaf,
                           const std::vector<const PodTeardown*>& past, PodForecast& forecast) {
  const std::optional<bool> another = stopsByAnotherSignal(past, deaf.container);
  if (another == true) return;
  const auto spec = std::ranges::find(pod.containers, deaf.container, &Container::name);
  const bool hookMayStopIt =
      spec != pod.containers.end() && spec->preStop.kind != HookKind::None && spec->preStop.sleepSeconds == 0;
  const bool provenDeaf = !past.empty() && wasKilled(*past.back());
  // Shells and Python always catch SIGINT, so a handler for it says nothing about the stop signal.
  std::vector<std::string> others = deaf.handles;
  std::erase(others, "SIGINT");

  std::string reason = fmt::format("{} in container {} {} SIGTERM", deaf.process, deaf.container,
                                   deaf.code == Code::SignalIgnored ? "does not handle" : "will not forward");
  if (!provenDeaf && hookMayStopIt) {
    raise(forecast, ForecastResult::MayBeKilled, deaf.code, reason + ", unless its preStop hook stops it");
  } else if (!provenDeaf && !others.empty() && !another) {
    raise(forecast, ForecastResult::MayBeKilled, deaf.code,
          fmt::format("{}; it handles {}, which may be its image's STOPSIGNAL", reason, join(others, ", ")));
  } else {
    raise(forecast, ForecastResult::Killed, deaf.code, std::move(reason));
  }
}

void considerHistory(const std::vector<const PodTeardown*>& past, bool sampled, PodForecast& forecast) {
  if (past.empty() || past.back()->status.causes.empty()) return;
  const Cause& cause = past.back()->status.causes.front();
  // The current state of the process is better evidence than what an older version of it did.
  if (sampled && cause.code == Code::SignalIgnored && forecast.prospect == ForecastResult::Stops &&
      past.back()->status.containers.front().fate == Fate::Ignored)
    return;
  raise(forecast, wasKilled(*past.back()) ? ForecastResult::MayBeKilled : ForecastResult::Stops, cause.code,
        fmt::format("its workload's last teardown took {}", formatMillis(past.back()->status.durationMs)));
}

// The pod's grace period is the one that the drainer allows.
void considerCap(const Pod& pod, const std::vector<const PodTeardown*>& past, PodForecast& forecast) {
  if (past.empty() || past.back()->spec.graceSeconds <= pod.graceSeconds) return;
  int64_t neededMs = 0;
  for (const ContainerStop& stop : past.back()->status.containers)
    neededMs = std::max(neededMs, stop.exitMs.value_or(0));
  if (neededMs > pod.graceSeconds * 1000)
    raise(forecast, ForecastResult::MayBeKilled, Code::KilledAtDeadline,
          fmt::format("its workload last needed {}, and it gets {} s", formatMillis(neededMs),
                      pod.graceSeconds));
}

// Returns a cause in the pod's open record that will not end with the grace period, or null.
const Cause* ongoingFault(const Candidate& candidate) {
  for (const PodTeardown& record : candidate.history) {
    if (record.spec.pod.uid != candidate.pod.meta.uid || record.status.complete()) continue;
    for (const Cause& cause : record.status.causes) {
      if (rowOf(kCauses, cause.code).ends == Ends::WhenFixed) return &cause;
    }
  }
  return nullptr;
}

void bound(const Pod& pod, const std::vector<const PodTeardown*>& past, PodForecast& forecast) {
  if (forecast.prospect != ForecastResult::Blocks) forecast.upperMs = 0;
  if (pod.finished()) return;
  const int64_t graceMs = pod.graceSeconds * 1000;
  for (const Container& container : pod.containers) {
    if (container.running)
      forecast.lowerMs = std::max(forecast.lowerMs, std::min(container.preStop.sleepSeconds * 1000, graceMs));
  }
  if (forecast.lowerMs > 0)
    raise(forecast, ForecastResult::Stops, Code::SlowHook,
          fmt::format("its preStop hook sleeps {}", formatMillis(forecast.lowerMs)));
  // After a hook, the kubelet rounds the remaining grace period to whole seconds.
  if (forecast.prospect == ForecastResult::Killed)
    forecast.lowerMs = std::max<int64_t>(graceMs - (forecast.lowerMs > 0 ? 1000 : 0), forecast.lowerMs);
  // The remaining time of a deletion in progress is unknown. With a grace period of 0, nothing waits.
  if (pod.meta.deleting() || graceMs == 0) forecast.lowerMs = 0;
  if (!forecast.upperMs) return;

  forecast.upperMs = graceMs + toMillis(kMinGrace);
  if (forecast.prospect != ForecastResult::Stops || past.size() < kEnoughHistory ||
      std::ranges::any_of(past, [](auto* r) { return wasKilled(*r); }))
    return;
  int64_t longest = forecast.lowerMs;
  for (const PodTeardown* record : past) longest = std::max(longest, record->status.durationMs);
  if (2 * longest >= *forecast.upperMs) return;
  forecast.upperMs = 2 * longest;
  if (forecast.reason.empty())
    forecast.reason = fmt::format("its workload's last {} took at most {}", counted(past.size(), "teardown"),
                                  formatMillis(longest));
}

bool isSampled(const Pod& pod, const NodeTracer* tracer) {
  return tracer != nullptr && std::ranges::count(tracer->status.sampledPods, pod.meta.uid) > 0;
}

PodForecast forecastPod(const Candidate& candidate, const NodeTracer* tracer, bool nodeSilent) {
  const Pod& pod = candidate.pod;
  PodForecast forecast{.pod = PodRef::of(pod), .workload = pod.workloadOrSelf()};
  const auto past = comparableTeardowns(candidate);
  const bool unreachable = nodeHealth(nodeSilent, tracer == nullptr) == NodeHealth::Silent;
  if (nodeSilent && !pod.finished())
    raise(forecast, ForecastResult::Blocks, unreachable ? Code::NodeUnreachable : Code::KubeletLate,
          "its kubelet is not reporting");
  if (candidate.blocked)
    raise(forecast, ForecastResult::Blocks, candidate.blocked->code, candidate.blocked->detail);
  if (const Cause* fault = ongoingFault(candidate))
    raise(forecast, ForecastResult::Blocks, fault->code, fault->detail);
  if (tracer != nullptr) {
    for (const DeafContainer& deaf : tracer->status.deaf) {
      if (deaf.pod.uid == pod.meta.uid && !pod.finished()) considerIgnoredSignal(pod, deaf, past, forecast);
    }
  }
  if (!pod.finished()) considerCap(pod, past, forecast);
  if (!pod.finished()) considerHistory(past, isSampled(pod, tracer), forecast);
  bound(pod, past, forecast);
  return forecast;
}

std::vector<std::string> unknownsOf(const std::vector<Candidate>& candidates, const NodeTracer* tracer) {
  std::vector<std::string> unsampled;
  std::vector<std::string> finalized;
  for (const auto& [pod, blocked, history] : candidates) {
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

// Returns what keeps the drainer from starting at all.
std::vector<std::string> obstaclesOf(const Drain& drain, const std::vector<Candidate>& candidates) {
  std::vector<std::string> notes;
  if (const Mark& mark = drain.drainer.nodeOptOut; hasMark(drain.node, mark))
    notes.push_back(fmt::format("{} does not choose this node by itself, because of its annotation {}.",
                                drain.drainer.name, mark.key));
  if (&drain.drainer != &kKubectl) return notes;
  const auto needs = [&](const char* flag, const char* why, const auto& test) {
    const auto found = std::ranges::find_if(candidates, test, &Candidate::pod);
    if (found != candidates.end())
      notes.push_back(fmt::format("kubectl drain evicts nothing without {}, because pod {} has {}.", flag,
                                  found->pod.meta.key(), why));
  };
  needs("--force", "no controller", [](const Pod& pod) { return !pod.workload && !pod.finished(); });
  needs("--delete-emptydir-data", "an emptyDir",
        [](const Pod& pod) { return pod.usesDiskEmptyDir && !pod.finished(); });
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
  const Duration cap =
      drainer.maxGrace == 0s && drainer.atLimit == AtLimit::Forces ? drainer.limit : drainer.maxGrace;
  std::map<int, std::vector<const Candidate*>> groups;
  for (Candidate& candidate : candidates) {
    if (cap > 0s) candidate.pod.graceSeconds = std::min(candidate.pod.graceSeconds, toMillis(cap) / 1000);
    if (candidate.blocked) putIntoWords(*candidate.blocked);
    groups[drainer.groupOf(candidate.pod)].push_back(&candidate);
  }

  Forecast forecast{.node = drain.node.meta.name, .upperMs = 0, .drainer = std::string(drainer.name)};
  // The pods of a group are evicted together, and the groups follow each other.
  for (const auto& [number, group] : groups) {
    int64_t lowerMs = 0;
    int64_t upperMs = 0;
    for (const Candidate* candidate : group) {
      PodForecast& pod = forecast.pods.emplace_back(forecastPod(*candidate, drain.tracer, drain.node.silent));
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
  applyLimit(drainer, forecast);
  forecast.unknowns = obstaclesOf(drain, candidates);
  if (!candidates.empty())
    std::ranges::move(unknownsOf(candidates, drain.tracer), std::back_inserter(forecast.unknowns));
  return forecast;
}

}  // namespace ebb::diagnosis
