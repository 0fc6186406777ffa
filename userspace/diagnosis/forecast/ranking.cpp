#include "diagnosis/forecast/ranking.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

Rank rankOf(const std::vector<const PodTeardown*>& records) {
  const PodTeardown::Spec& spec = records.front()->spec;
  Rank rank{spec.pod.ns, spec.workload.value_or(Workload{"Pod", spec.pod.name}), std::ssize(records)};
  std::vector<int64_t> durations;
  std::map<Extensible<Code>, std::pair<int64_t, int64_t>> leading;  // count and total cost
  std::map<Extensible<HarmCode>, int64_t> harms;
  for (const PodTeardown* record : records) {
    rank.harmed += static_cast<int64_t>(record->status.firstHarm() != nullptr);
    for (const Harm& harm : record->status.harms) {
      if (harm.warns()) ++harms[harm.code];
    }
    durations.push_back(record->status.durationMs);
    rank.wastedMs += record->status.costOf(Severity::Warning);
    const Cause* cause = record->status.firstWarning();
    if (cause == nullptr) continue;
    ++leading[cause->code].first;
    leading[cause->code].second += cause->costMs;
  }
  std::ranges::sort(durations);
  // The nearest-rank method makes each percentile the duration of a real teardown.
  const auto percentile = [&](size_t percent) {
    return durations[(durations.size() * percent + 99) / 100 - 1];
  };
  rank.p50Ms = percentile(50);
  rank.p99Ms = percentile(99);
  if (!leading.empty())
    rank.usualCause =
        std::ranges::max_element(leading, {}, [](const auto& entry) { return entry.second; })->first;
  if (!harms.empty())
    rank.usualHarm =
        std::ranges::max_element(harms, {}, [](const auto& entry) { return entry.second; })->first;
  return rank;
}

}  // namespace

std::vector<Rank> rankWorkloads(const std::vector<PodTeardown>& records, WallTime since) {
  std::map<std::string, std::vector<const PodTeardown*>> groups;
  for (const PodTeardown& record : records) {
    if (!record.status.complete() || record.status.endedAt() < since) continue;
    const Workload workload = record.spec.workload.value_or(Workload{"Pod", record.spec.pod.name});
    groups[join({record.spec.pod.ns, workload.kind, workload.name}, "/")].push_back(&record);
  }
  std::vector<Rank> ranks;
  ranks.reserve(groups.size());
  for (const auto& [key, group] : groups) ranks.push_back(rankOf(group));
  std::ranges::stable_sort(ranks, std::greater{}, [](const Rank& rank) {
    return std::tuple(rank.harmed > 0, rank.wastedMs, rank.harmed, rank.p99Ms);
  });
  return ranks;
}

}  // namespace ebb::diagnosis
