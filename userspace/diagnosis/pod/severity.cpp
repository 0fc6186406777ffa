#include "diagnosis/pod/severity.h"

#include <algorithm>

#include "diagnosis/pod/traffic.h"

namespace ebb::diagnosis {
namespace {

// Starting an exec hook and noticing its end can take this long on a busy node.
constexpr Duration kHookOverhead = 2s;
constexpr Duration kMaxIdle = 5s;

bool sleepsAsAsked(const StopMilestones& stop, const ContainerMilestones& container, const Attribution& hook,
                   bool shutdownWasCutOff) {
  const int64_t sleep = container.hook.sleepSeconds;
  const int64_t left = stop.graceSeconds() - sleep;
  const bool starvedShutdown = shutdownWasCutOff && left <= sleep;
  return sleep > 0 && left > 0 && !starvedShutdown &&
         hook.to - hook.from <= std::chrono::seconds(sleep) + kHookOverhead;
}

// Returns how long the shutdown went on with nothing in progress. An answer to a client shows that something
// was.
Duration idleTimeOf(const StopMilestones& stop, const Attribution& shutdown) {
  const auto& wait = shutdown.cause->waitingOn;
  if (!wait) return {};
  const bool silent = wait->kind == WaitKind::Connections && wait->idleMs;
  const bool unsignalledChild = wait->kind == WaitKind::Child && !wait->facts.reason;
  const bool waitsAlone =
      wait->kind == WaitKind::Timer || wait->kind == WaitKind::Idle || wait->kind == WaitKind::Lock;
  if (!silent && !unsignalledChild && !waitsAlone) return {};
  return shutdown.to - std::max(shutdown.from, lastAnswerOf(stop).value_or(shutdown.from));
}

// Half as much again leaves room for a slower stop.
int64_t secondsWithMargin(Duration duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration * 3 / 2).count();
}

// `taken` includes the hook. Each remedy names a setting with which the same shutdown is Info.
void judgeShutdown(const StopMilestones& stop, Duration taken, Duration expected, Attribution& shutdown) {
  Cause& cause = *shutdown.cause;
  Remedy& remedy = *cause.remedy;
  const Duration own = shutdown.to - shutdown.from;
  // A forced delete leaves 2 s, which says nothing of the pod.
  const auto grace =
      std::chrono::seconds(stop.graceSeconds() > 0 ? stop.graceSeconds() : stop.first->pod.graceSeconds);
  const bool isIdle = idleTimeOf(stop, shutdown) >= kMaxIdle;
  if (expected > 0s || isIdle) {
    remedy.caveat = expected > 0s ? Reason::OverExpected : Reason::NothingInProgress;
    remedy.seconds = secondsWithMargin(taken);
  } else if (taken + own > grace) {
    // The shutdown's grace period is what the hook has left.
    remedy.caveat = Reason::OverHalfOfGrace;
    remedy.seconds = secondsWithMargin(taken + own);
  } else {
    cause.severity = Severity::Info;
    remedy = {RemedyKind::NoneFinishing};
  }
  // The shutdown does end, so the caveat alone says how to allow it.
  using K = RemedyKind;
  for (const K kind : {K::RaiseGracePeriod, K::LimitStreams, K::ShortenDelay, K::ReduceWork, K::CloseHandles,
                       K::EndThread}) {
    if (remedy.kind == kind) remedy.kind = K::ShortenShutdown;
  }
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

void setSeverities(const StopMilestones& stop, const ContainerMilestones& container,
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
    } else if (cause.code == Code::SlowShutdown) {
      judgeShutdown(stop, taken, expected, attribution);
    } else if (sleepsAsAsked(stop, container, attribution, cutOff)) {
      cause.severity = Severity::Info;
      cause.remedy = Remedy{RemedyKind::NoneSleep};
    }
  }
}

}  // namespace ebb::diagnosis
