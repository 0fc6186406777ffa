// Adds up stops. The sum needs no more memory for 100,000 stops than for a few hundred.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// If `recorded` is false, the record has only what the API showed of the deletion.
StopTotals totalsOf(const PodTeardown& record, bool recorded = true);

void addStops(StopTotals& totals, const StopTotals& more);

// Uses the nearest rank, so the result is one of the durations. It is 0 if there is none.
int64_t percentileOf(const StopTotals& totals, int64_t percent);

}  // namespace ebb::diagnosis
