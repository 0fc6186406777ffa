#include "diagnosis/workload/summary.h"

#include <algorithm>

#include "diagnosis/workload/history.h"
#include "diagnosis/workload/totals.h"

namespace ebb::diagnosis {
namespace {

constexpr int64_t kGraceForWork = 60;
constexpr Duration kShutdownWithWork = 1s;

Recommendation preStopSleepFor(const StopTotals& totals) {
  if (totals.trafficWatched == 0) return {.detail = "The connections of these pods were not watched."};
  if (totals.sleepSeconds) {
    return {totals.sleepSeconds, totals.sleepAtLeast,
            fmt::format("A sleep of {}{}s covers the requests that came after a deletion.",
                        totals.sleepAtLeast ? "at least " : "", *totals.sleepSeconds)};
  }
  if (std::ranges::any_of(totals.harms, [](const Harm& harm) {
        return harm.warns() && harm.code == HarmCode::NoReadyReplica;
      }))
    return {.detail = "No sleep helps while no other pod is ready."};
  if (totals.served > 0)
    return {.detail = "Clients used the pods, and no new connection came after a deletion."};
  return {.detail = "No connection came after a deletion. Roll the workload under load to measure a sleep."};
}

// Idle connections, a child that got no signal and the like stay as they are, however long the pod waits.
bool waitsInVain(const Cause& cause) {
  if (cause.code != Code::KilledAtDeadline && cause.facts.reason != Reason::HookOutlasted) return false;
  const auto& wait = cause.waitingOn;
  return wait && (wait->kind == WaitKind::Connections || wait->kind == WaitKind::Idle ||
                  wait->kind == WaitKind::Lock || wait->kind == WaitKind::Peer ||
                  (wait->kind == WaitKind::Child && !wait->facts.reason));
}

Recommendation gracePeriodFor(const StopTotals& totals, const Recommendation& sleep) {
  const auto missesSignal = [](const Cause& cause) {
    return cause.code == Code::SignalIgnored || cause.code == Code::SignalNotForwarded;
  };
  if (std::ranges::any_of(totals.causes, missesSignal))
    return {.detail = "No grace period helps until the stop signal reaches a handler."};
  const bool lostWork = std::ranges::any_of(totals.harms, [](const Harm& harm) {
    return harm.code == HarmCode::WorkInterrupted && !harm.facts.reason;
  });
  if (!lostWork && std::ranges::any_of(totals.causes, waitsInVain))
    return {
        .detail =
            "A longer grace period will not help, because the pods waited for something that did not end."};
  if (!totals.exitMs) return {.detail = "No finished teardown shows when its containers exited."};
  const int64_t shutdown = totals.shutdownMs.value_or(0);
  const int64_t longest =
      std::max(*totals.exitMs, totals.shutdownMs ? sleep.seconds.value_or(0) * 1000 + shutdown : 0);
  // This leaves room for a slower stop, and keeps the shutdown under half of the time that the hook leaves.
  const int64_t seconds = (longest + std::max(longest, 3 * shutdown) / 2 + 999) / 1000 + 2;
  if (totals.killedAfterSeconds) {
    // Time that a pod does not need costs nothing, and each further try loses work again.
    const int64_t toTry = std::max({seconds, 4 * *totals.killedAfterSeconds, lostWork ? kGraceForWork : 0});
    return {toTry, true,
            fmt::format(
                "A pod was killed after {}s, so its need is unknown. Try at least {}s, and measure again.",
                *totals.killedAfterSeconds, toTry)};
  }
  if (totals.served == 0 && shutdown < toMillis(kShutdownWithWork))
    return {.detail = "The pods were idle, so their stops do not show how long their work needs."};
  return {
      seconds, sleep.atLeast,
      fmt::format("A grace period of {}{}s covers the longest stop, which {} {}. The last pod had {}s.",
                  sleep.atLeast ? "at least " : "", seconds, sleep.seconds ? "with that sleep takes" : "took",
                  formatMillis(longest), totals.graceSeconds)};
}

}  // namespace

WorkloadSummary summarize(const StopTotals& totals) {
  WorkloadSummary summary{.revision = totals.revision,
                          .teardowns = totals.stops,
                          .open = totals.open,
                          .unrecorded = totals.unrecorded,
                          .notable = totals.notable,
                          .p50Ms = percentileOf(totals, 50),
                          .maxMs = totals.maxMs,
                          .findings = {.state = totals.open > 0 ? State::InProgress : State::Complete,
                                       .startedAt = totals.from,
                                       .causes = totals.causes,
                                       .harms = totals.harms,
                                       .notWatched = totals.notWatched}};
  if (totals.stops == 0) return summary;
  if (totals.unrecorded > 0) {
    summary.findings.addNotWatched(
        {Unwatched::Processes,
         fmt::format("No record came for {}.", counted(static_cast<size_t>(totals.unrecorded), "pod"))});
  }
  summary.preStopSleep = preStopSleepFor(totals);
  summary.gracePeriod = gracePeriodFor(totals, summary.preStopSleep);
  return summary;
}

std::vector<std::span<const PodTeardown>> rolloutsOf(const std::vector<PodTeardown>& records) {
  std::vector<std::span<const PodTeardown>> rollouts;
  WallTime ended;
  for (const PodTeardown& record : records) {
    if (rollouts.empty() || record.status.startedAt > after(ended, kRolloutGap))
      rollouts.emplace_back(&record, 0);
    rollouts.back() = {rollouts.back().data(), rollouts.back().size() + 1};
    ended = std::max(ended, record.status.endedAt());
  }
  return rollouts;
}

}  // namespace ebb::diagnosis
