#include "diagnosis/forecast/ranking.h"

#include <algorithm>

#include "diagnosis/workload/totals.h"

namespace ebb::diagnosis {

Rank rankOf(const std::string& ns, const Workload& workload, const StopTotals& totals) {
  Rank rank{.ns = ns,
            .workload = workload,
            .teardowns = totals.stops - totals.open,
            .wastedMs = totals.wastedMs,
            .p50Ms = percentileOf(totals, 50),
            .p99Ms = percentileOf(totals, 99),
            .harmed = totals.harmed};
  // The costliest cause comes first, and so wins a tie.
  int64_t most = 0;
  for (const Cause& cause : totals.causes) {
    if (const int64_t count = valueOf(totals.leadingCauses, nameOf(cause.code)); count > most) {
      most = count;
      rank.usualCause = cause.code;
    }
  }
  const auto usual = std::ranges::max_element(
      totals.harms, {}, [](const Harm& harm) { return std::pair(harm.warns(), podCountOf(harm)); });
  if (usual != totals.harms.end() && usual->warns()) rank.usualHarm = usual->code;
  return rank;
}

void sortWorstFirst(std::vector<Rank>& ranks) {
  std::ranges::stable_sort(ranks, std::greater{}, [](const Rank& rank) {
    return std::tuple(rank.harmed > 0 || rank.restarts > 0, rank.wastedMs, rank.harmed + rank.restarts,
                      rank.p99Ms);
  });
}

}  // namespace ebb::diagnosis
