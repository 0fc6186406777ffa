// Converts between a pod's record and its entry in a WorkloadHistory.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

ListedStop listedStopOf(const PodTeardown& record);
ListedStop unrecordedStopOf(const Pod& pod, WallTime startedAt);

// These leave out what only readers of the records may see: callers, and the node's processes, paths and
// stacks, which can belong to other namespaces. They also limit the size.
void abridge(PodTeardown::Status& status);
ListedStop inBrief(ListedStop stop);

// Limits the size of totals that are made from stops in brief.
void cutToLimits(StopTotals& totals);

// Returns as much of the record as the entry holds.
PodTeardown recordOf(const WorkloadHistory& history, const ListedStop& stop);

// These return what is shown to a reader, with the texts that a history leaves out.
StopTotals totalsOf(const WorkloadHistory& history, const ListedStop& stop);
StopTotals inWords(StopTotals totals);

}  // namespace ebb::diagnosis
