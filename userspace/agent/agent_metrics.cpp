#include "agent/agent_metrics.h"

#include <algorithm>

#include <set>

#include "base/metrics.h"

namespace ebb::agent {
namespace {

constexpr metrics::Metric kDuration{"ebb_pod_teardown_duration_seconds",
                                    "How long finished pod teardowns took."};
constexpr metrics::Metric kPhaseDuration{"ebb_pod_teardown_phase_duration_seconds",
                                         "How long each phase of a finished pod teardown took."};
constexpr metrics::Metric kCauseCount{"ebb_pod_teardown_causes_total",
                                      "Causes named in finished pod teardowns."};
constexpr metrics::Metric kCost{"ebb_pod_teardown_cause_seconds_total",
                                "Time attributed to causes in finished pod teardowns."};
constexpr metrics::Metric kOverdue{"ebb_pods_overdue",
                                   "Pods whose teardown has a cause and has not finished."};
constexpr metrics::Metric kOldest{"ebb_oldest_overdue_start_time_seconds",
                                  "When the oldest of those teardowns began; 0 if there is none."};
constexpr metrics::Metric kUnexpectedDuration{
    "ebb_pod_teardown_unexpected_duration_seconds",
    "How long finished pod teardowns took, without the time of their Info causes."};
constexpr metrics::Metric kWarningCount{"ebb_pod_teardown_warnings_total",
                                        "Warning causes named in finished pod teardowns."};
constexpr metrics::Metric kHarmCount{"ebb_pod_teardown_harms_total",
                                     "Finished pod teardowns with a harm that is a Warning."};
constexpr metrics::Metric kStuck{"ebb_pods_stuck",
                                 "Pods whose teardown has a Warning cause and has not finished."};
constexpr metrics::Metric kOldestStuck{"ebb_oldest_stuck_start_time_seconds",
                                       "When the oldest of the stuck teardowns began; 0 if there is none."};
constexpr metrics::Metric kOutliving{"ebb_pods_outliving",
                                     "Pods whose object is gone while their processes run."};
constexpr metrics::Metric kRestartCount{"ebb_container_restarts_total",
                                        "Restarts in which the kubelet or the kernel ended a container."};
constexpr metrics::Metric kLost{"ebb_events_lost_total", "Kernel events that did not reach the agent."};
constexpr metrics::Metric kDropped{"ebb_records_dropped_total",
                                   "Teardowns and restarts whose record will never reach the API."};
constexpr metrics::Metric kOutbox{"ebb_outbox_records", "Records that wait to be written to the API."};

void countHarms(const std::vector<Harm>& harms) {
  std::set<std::string> codes;
  for (const Harm& harm : harms) {
    if (harm.warns() && codes.insert(nameOf(harm.code)).second)
      metrics::count(kHarmCount, {{"code", nameOf(harm.code)}});
  }
}

}  // namespace

void countDropped(const char* reason, size_t records) {
  metrics::count(kDropped, {{"reason", reason}}, static_cast<double>(records));
}
void showOutbox(size_t records) { metrics::set(kOutbox, {}, static_cast<double>(records)); }

TeardownMetrics::TeardownMetrics() {
  for (const std::string_view code : namesOf<Code>()) {
    for (const metrics::Metric* counter : {&kCauseCount, &kWarningCount})
      metrics::count(*counter, {{"code", std::string(code)}}, 0);
  }
  for (const std::string_view code : namesOf<HarmCode>())
    metrics::count(kHarmCount, {{"code", std::string(code)}}, 0);
  for (const std::string_view trigger : namesOf<RestartTrigger>())
    metrics::count(kRestartCount, {{"trigger", std::string(trigger)}}, 0);
  for (const char* reason : {"outbox_full", "refused", "unknown_pod", "unreadable"}) countDropped(reason, 0);
  showOpen();
  note(counted_);
}

void TeardownMetrics::accept(const RecordUpdate& update) {
  if (update.restart && update.finished)
    metrics::count(kRestartCount, {{"trigger", update.restart->status.trigger}});
  if (!update.pod) return;
  const PodTeardown& record = *update.pod;
  const PodTeardown::Status& status = record.status;
  if (update.corrects) {
    countHarms(update.newHarms);
  } else if (status.complete()) {
    open_.erase(record.spec.pod.uid);
    metrics::observe(kDuration, {}, std::chrono::milliseconds(status.durationMs));
    metrics::observe(kUnexpectedDuration, {},
                     std::chrono::milliseconds(status.durationMs - status.costOf(Severity::Info)));
    for (const Phase& phase : status.phases) {
      metrics::observe(kPhaseDuration, {{"phase", nameOf(phase.name)}},
                       std::chrono::milliseconds(phase.durationMs));
    }
    countHarms(status.harms);
    for (const Cause& cause : status.causes) {
      const metrics::Labels code{{"code", nameOf(cause.code)}};
      metrics::count(kCauseCount, code);
      if (cause.warns()) metrics::count(kWarningCount, code);
      metrics::count(kCost, code, static_cast<double>(cause.costMs) / 1000);
    }
  } else {
    open_[record.spec.pod.uid] = {status.startedAt, !status.causes.empty(), status.firstWarning() != nullptr,
                                  status.forced && status.processesAlive == true};
  }
  showOpen();
}

void TeardownMetrics::withdraw(const std::string& podUid) {
  open_.erase(podUid);
  showOpen();
}

void TeardownMetrics::showOpen() const {
  const auto count = [this](bool Open::*state) {
    return static_cast<double>(
        std::ranges::count_if(open_, [&](const auto& pod) { return pod.second.*state; }));
  };
  const auto oldestStart = [this](bool Open::*state) {
    std::optional<WallTime> oldest;
    for (const auto& [uid, pod] : open_) {
      if (pod.*state) oldest = std::min(oldest.value_or(pod.startedAt), pod.startedAt);
    }
    return std::chrono::duration<double>(oldest.value_or(WallTime()).time_since_epoch()).count();
  };
  metrics::set(kOverdue, {}, count(&Open::overdue));
  metrics::set(kOldest, {}, oldestStart(&Open::overdue));
  metrics::set(kStuck, {}, count(&Open::stuck));
  metrics::set(kOldestStuck, {}, oldestStart(&Open::stuck));
  metrics::set(kOutliving, {}, count(&Open::outliving));
}

void TeardownMetrics::note(const tracer::Losses& losses) {
  const auto count = [](const char* reason, uint64_t now, uint64_t before) {
    metrics::count(kLost, {{"reason", reason}}, static_cast<double>(now - before));
  };
  count("ring_full", losses.ringFull, counted_.ringFull);
  count("over_budget", losses.overBudget, counted_.overBudget);
  count("map_full", losses.mapFull, counted_.mapFull);
  count("skipped_run", losses.skippedRuns, counted_.skippedRuns);
  counted_ = losses;
}

}  // namespace ebb::agent
