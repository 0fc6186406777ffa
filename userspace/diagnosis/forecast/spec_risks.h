// Predicts causes and harms from the spec of a workload, its Services and its disruption budgets.
#pragma once

#include "diagnosis/forecast/risks.h"

namespace ebb::diagnosis {

// These depend on how many pods there are and where, so no past stop can disprove them.
void addPlacementRisks(const RunningWorkload& workload, TeardownStatus& risks);

// These are guesses, which a stop under load replaces.
void addHookRisks(const RunningWorkload& workload, TeardownStatus& risks);

}  // namespace ebb::diagnosis
