#include "diagnosis/workload/summary.h"

#include <algorithm>

#include "diagnosis/findings/grouping.h"

namespace ebb::diagnosis {
namespace {

constexpr Duration kRolloutGap = 2min;

Recommendation preStopSleepFor(const std::vector<PodTeardown>& records) {
  Recommendation sleep{.detail = "The connections of these pods were not watched."};
  for (const PodTeardown& record : records) {
    const auto& traffic = record.status.traffic;
    if (!record.status.complete() || !traffic || !traffic->connections) continue;
    sleep.detail = "No connection came after a deletion. Roll the workload under load to measure a sleep.";
    if (traffic->sleepSeconds &&
        std::pair(traffic->sleepSeconds, traffic->atLeast) > std::pair(sleep.seconds, sleep.atLeast))
      sleep = {std::clamp<int64_t>(*traffic->sleepSeconds, 0, INT32_MAX), traffic->atLeast};
  }
  if (sleep.seconds) {
    sleep.detail = fmt::format("A sleep of {}{}s covers the connections that came after a deletion.",
                               sleep.atLeast ? "at least " : "", *sleep.seconds);
  }
  return sleep;
}

// Returns how long the containers would take to exit with that sleep, or nothing if no exit was seen.
std::optional<int64_t> stopMillis(const PodTeardown::Status& status, int64_t sleepSeconds) {
  std::optional<int64_t> longest;
  for (const ContainerStop& stop : status.containers) {
    if (!stop.exitMs) continue;
    // A container that had no signal exited by itself, or during its hook.
    const int64_t added = stop.signalMs ? std::max<int64_t>(sleepSeconds * 1000 - *stop.signalMs, 0) : 0;
    longest = std::max(longest.value_or(0), std::clamp<int64_t>(*stop.exitMs, 0, INT32_MAX) + added);
  }
  return longest;
}

Recommendation gracePeriodFor(const std::vector<PodTeardown>& records, const Recommendation& sleep) {
  std::optional<int64_t> longest;
  std::optional<int64_t> tooShort;
  for (const PodTeardown& record : records) {
    const PodTeardown::Status& status = record.status;
    if (status.hasCause(Code::SignalIgnored) || status.hasCause(Code::SignalNotForwarded))
      return {.detail = "No grace period helps until the stop signal reaches a handler."};
    if (!status.complete() || status.evidence != Evidence::Kernel || status.forced) continue;
    if (status.hasCause(Code::KilledAtDeadline)) tooShort = std::max(tooShort, {record.spec.graceSeconds});
    longest = std::max(longest, stopMillis(status, sleep.seconds.value_or(0)));
  }
  if (!longest) return {.detail = "No finished teardown shows when its containers exited."};
  // Half as much again, and 2 s, leave room for a slower stop.
  const int64_t seconds = (*longest * 3 / 2 + 999) / 1000 + 2;
  if (tooShort) {
    return {seconds, true,
            fmt::format(
                "A pod was killed after {}s, so its need is unknown. Try at least {}s, and measure again.",
                *tooShort, seconds)};
  }
  return {
      seconds, sleep.atLeast,
      fmt::format("A grace period of {}{}s covers the longest stop, which {} {}. The last pod had {}s.",
                  sleep.atLeast ? "at least " : "", seconds, sleep.seconds ? "with that sleep takes" : "took",
                  formatMillis(*longest), records.back().spec.graceSeconds)};
}

}  // namespace

WorkloadSummary summarize(const std::vector<PodTeardown>& records) {
  WorkloadSummary summary{.teardowns = std::ssize(records)};
  if (records.empty()) return summary;
  std::vector<int64_t> durations;
  std::vector<const PodTeardown*> all;
  for (const PodTeardown& record : records) {
    summary.open += static_cast<int64_t>(!record.status.complete());
    summary.notable += static_cast<int64_t>(record.status.needsAttention());
    durations.push_back(record.status.durationMs);
    all.push_back(&record);
  }
  std::ranges::sort(durations);
  summary.p50Ms = durations[(durations.size() - 1) / 2];
  summary.maxMs = durations.back();
  summary.findings = {.state = summary.open > 0 ? State::InProgress : State::Complete,
                      .startedAt = records.front().status.startedAt,
                      .causes = groupCauses(all),
                      .harms = groupHarms(all, GroupFor::Workload),
                      .notWatched = groupNotWatched(all)};
  summary.preStopSleep = preStopSleepFor(records);
  summary.gracePeriod = gracePeriodFor(records, summary.preStopSleep);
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
