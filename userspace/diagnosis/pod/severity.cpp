#include "diagnosis/pod/severity.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// Starting an exec hook and noticing its end can take this long on a busy node.
constexpr Duration kHookOverhead = 2s;

bool sleepsAsAsked(const StopMilestones& stop, const ContainerMilestones& container, const Attribution& hook,
                   bool shutdownWasCutOff) {
  const int64_t sleep = container.hook.sleepSeconds;
  const int64_t left = stop.graceSeconds() - sleep;
  const bool starvedShutdown = shutdownWasCutOff && left <= sleep;
  return sleep > 0 && left > 0 && !starvedShutdown &&
         hook.to - hook.from <= std::chrono::seconds(sleep) + kHookOverhead;
}

}  // namespace

Result<Duration> expectedShutdownOf(const Pod& pod) {
  const auto text = pod.annotations.find(kExpectedShutdownAnnotation);
  if (!text) return Duration::zero();
  if (const auto expected = parseDuration(lowercase(trimmed(*text)))) return *expected;
  return fail(Fault::Invalid,
              "The annotation {} was ignored, because \"{}\" is not a duration such as 45s or 2m30s.",
              kExpectedShutdownAnnotation, *text);
}

void markExpected(const StopMilestones& stop, const ContainerMilestones& container,
                  std::vector<Attribution>& attributions) {
  const Duration expected = expectedShutdownOf(stop.last->pod).value_or(Duration::zero());
  const Duration taken = container.ended().value_or(stop.end) - stop.firstAction().value_or(stop.start);
  const bool cutOff = std::ranges::any_of(attributions, [](const Attribution& each) {
    return each.cause && each.cause->code == Code::KilledAtDeadline;
  });
  for (Attribution& attribution : attributions) {
    if (!attribution.cause) continue;
    Cause& cause = *attribution.cause;
    if (cause.code != Code::SlowHook && cause.code != Code::SlowShutdown) continue;
    if (taken <= expected && !container.killed) {
      cause.severity = Severity::Info;
      cause.remedy = Remedy{RemedyKind::NoneAnnotated};
      cause.facts.durationMs = toMillis(expected);
    } else if (cause.code == Code::SlowHook && sleepsAsAsked(stop, container, attribution, cutOff)) {
      cause.severity = Severity::Info;
      cause.remedy = Remedy{RemedyKind::NoneSleep};
    }
  }
}

}  // namespace ebb::diagnosis
