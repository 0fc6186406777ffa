#include "diagnosis/forecast/pod_forecast.h"

#include <algorithm>

#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/forecast/ignored_signal.h"
#include "diagnosis/pod/api_only.h"
#include "diagnosis/pod/severity.h"

namespace ebb::diagnosis {
namespace {

// With this many past teardowns and no SIGKILL in any, the upper bound is twice the longest of them.
constexpr size_t kEnoughHistory = 3;

// Returns the past teardowns that show how the pod's revision behaves when it gets its full grace period.
std::vector<const PodTeardown*> comparableTeardowns(const Candidate& candidate) {
  std::vector<const PodTeardown*> records;
  for (const PodTeardown& record : candidate.history) {
    const PodTeardown::Status& status = record.status;
    if (status.complete() && status.evidence == Evidence::Kernel && !status.forced &&
        !status.containers.empty() && record.spec.revision == candidate.pod.revision())
      records.push_back(&record);
  }
  return records;
}

void raise(PodForecast& forecast, ForecastResult prospect, const Extensible<Code>& code, std::string reason) {
  if (severityOf(prospect) < severityOf(forecast.prospect) ||
      (prospect == forecast.prospect && forecast.code))
    return;
  forecast.prospect = prospect;
  forecast.code = code;
  forecast.reason = std::move(reason);
}

void considerHistory(const std::vector<const PodTeardown*>& past, bool sampled, PodForecast& forecast) {
  if (past.empty() || past.back()->status.causes.empty()) return;
  const Cause& cause = past.back()->status.causes.front();
  // The current state of the process is better evidence than what an older version of it did.
  if (sampled && cause.code == Code::SignalIgnored && forecast.prospect == ForecastResult::Stops &&
      past.back()->status.containers.front().fate == Fate::Ignored)
    return;
  raise(forecast, wasKilled(past.back()->status) ? ForecastResult::MayBeKilled : ForecastResult::Stops,
        cause.code,
        fmt::format("its workload's last teardown took {}", formatMillis(past.back()->status.durationMs)));
}

int64_t expectedMsOf(const Pod& pod) { return toMillis(expectedShutdownOf(pod).value_or(Duration::zero())); }

// Gives the pod the grace period that the drainer allows. The default period says nothing of what a pod
// needs.
void applyCap(Pod& pod, const Drainer& drainer, const std::vector<const PodTeardown*>& past,
              PodForecast& forecast) {
  const Duration cap =
      drainer.maxGrace == 0s && drainer.atLimit == AtLimit::Forces ? drainer.limit : drainer.maxGrace;
  const int64_t asked = pod.graceSeconds;
  if (cap == 0s || asked <= toMillis(cap) / 1000) return;
  pod.graceSeconds = toMillis(cap) / 1000;
  int64_t neededMs = past.empty() && asked != Pod().graceSeconds ? asked * 1000 : 0;
  for (const ContainerStop& stop :
       past.empty() ? std::vector<ContainerStop>() : past.back()->status.containers)
    neededMs = std::max(neededMs, stop.exitMs.value_or(0));
  neededMs = std::max(neededMs, expectedMsOf(pod));
  if (neededMs > toMillis(cap) && !pod.finished())
    raise(forecast, ForecastResult::MayBeKilled, Code::KilledAtDeadline,
          fmt::format("it may need {}, and {} allows only {} s of its {} s", formatMillis(neededMs),
                      drainer.name, pod.graceSeconds, asked));
}

// Finds what keeps the pod from being evicted, and for how long.
void considerBlock(const Candidate& candidate, const Drain& drain, bool isDeletedAtOnce,
                   PodForecast& forecast) {
  const Pod& pod = candidate.pod;
  const Drainer& drainer = drain.drainer;
  const bool isEvicted = drainer.waitsFor(pod) && !drainer.optOutOnlyPreventsChoice && !pod.meta.deleting();
  auto cause = isEvicted ? optOutOf(pod, drainer, drain.claim, drain.now)
                         : choicePreventedBy(pod, drainer, candidate.hasBudget, drain.now);
  const WallTime until =
      cause && !candidate.blocked ? protectedUntil(pod, drainer).value_or(WallTime::max()) : WallTime::max();
  if (!cause) cause = candidate.blocked;
  if (!cause) return;
  putIntoWords(*cause);
  if (isEvicted && isDeletedAtOnce) {
    const std::string text = fmt::format("once it drains the node, {} deletes it at once despite {} {}",
                                         drainer.name, rowOf(kCauses, cause->code).culprit, cause->culprit);
    forecast.reason = forecast.reason.empty() ? text : fmt::format("{}; {}", forecast.reason, text);
    if (!forecast.code) forecast.code = cause->code;
  } else if (until != WallTime::max()) {
    forecast.heldMs = toMillis(until - drain.now);
    raise(forecast, ForecastResult::Stops, cause->code, cause->detail);
  } else {
    raise(forecast, ForecastResult::Blocks, cause->code, cause->detail);
  }
}

// Returns a cause in the pod's open record that will not end with the grace period, or null.
const Cause* ongoingFault(const Candidate& candidate) {
  for (const PodTeardown& record : candidate.history) {
    if (!record.describes(candidate.pod) || record.status.complete()) continue;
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
      std::ranges::any_of(past, [](auto* r) { return wasKilled(r->status); }))
    return;
  int64_t longest = std::max(forecast.lowerMs, expectedMsOf(pod));
  for (const PodTeardown* record : past) longest = std::max(longest, record->status.durationMs);
  if (2 * longest >= *forecast.upperMs) return;
  forecast.upperMs = 2 * longest;
  if (forecast.reason.empty())
    forecast.reason = fmt::format("its workload's last {} took at most {}", counted(past.size(), "teardown"),
                                  formatMillis(longest));
}

// Returns a fault that keeps the pod from stopping, as its code and its reason.
std::optional<std::pair<Extensible<Code>, std::string>> faultOf(const Candidate& candidate,
                                                                const Drain& drain) {
  if (drain.node.silent && !candidate.pod.finished()) {
    const bool unreachable = nodeHealth(drain.node.silent, drain.tracer == nullptr) == NodeHealth::Silent;
    return {{unreachable ? Code::NodeUnreachable : Code::KubeletLate, "Its kubelet is not reporting."}};
  }
  const Cause* fault = ongoingFault(candidate);
  if (fault == nullptr) return std::nullopt;
  return {{fault->code, fault->detail}};
}

}  // namespace

ptrdiff_t severityOf(ForecastResult result) {
  using enum ForecastResult;
  static constexpr std::array kBestToWorst{Stops, MayBeKilled, Killed, Blocks};
  return std::ranges::find(kBestToWorst, result) - kBestToWorst.begin();
}

bool isSampled(const Pod& pod, const NodeTracer* tracer) {
  return tracer != nullptr && std::ranges::count(tracer->status.sampledPods, pod.meta.uid) > 0;
}

PodForecast forecastPod(Candidate candidate, const Drain& drain) {
  Pod& pod = candidate.pod;
  const Drainer& drainer = drain.drainer;
  PodForecast forecast{
      .pod = PodRef::of(pod), .workload = pod.workloadOrSelf(), .risks = std::move(candidate.risks)};
  const auto past = comparableTeardowns(candidate);
  const auto fault = faultOf(candidate, drain);
  if (fault && drainer.givesUpAfter == 0s) {
    raise(forecast, ForecastResult::Blocks, fault->first, fault->second);
  } else if (fault) {
    raise(forecast, ForecastResult::MayBeKilled, fault->first,
          fmt::format("{} {} ends the machine {} after its grace period.", fault->second, drainer.name,
                      formatDuration(drainer.givesUpAfter)));
  }
  // Karpenter deletes a pod one grace period before the node's deadline, which may be in the past.
  const bool isDeletedAtOnce =
      drain.claim != nullptr && drainer.limit > 0s && std::chrono::seconds(pod.graceSeconds) > drainer.limit;
  applyCap(pod, drainer, past, forecast);
  considerBlock(candidate, drain, isDeletedAtOnce, forecast);
  if (drain.tracer != nullptr) {
    for (const DeafContainer& deaf : drain.tracer->status.deaf) {
      if (deaf.pod.uid != pod.meta.uid || pod.finished()) continue;
      if (auto ignored = ignoredSignalOf(pod, deaf, past.empty() ? nullptr : &past.back()->status))
        raise(forecast, ignored->certain ? ForecastResult::Killed : ForecastResult::MayBeKilled, deaf.code,
              std::move(ignored->reason));
    }
  }
  if (!pod.finished()) considerHistory(past, isSampled(pod, drain.tracer), forecast);
  bound(pod, past, forecast);
  forecast.lowerMs += forecast.heldMs;
  if (forecast.upperMs) *forecast.upperMs += forecast.heldMs + (fault ? toMillis(drainer.givesUpAfter) : 0);
  return forecast;
}

}  // namespace ebb::diagnosis
