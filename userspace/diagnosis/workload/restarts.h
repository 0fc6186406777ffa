// Decides which restarts a WorkloadHistory lists, and sums them up. This code does no I/O.
#pragma once

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// Brings the history's restarts up to date with the records, and keeps the latest few in brief. A listed
// restart outlasts its record.
void listRestarts(WorkloadHistory::Status& status, const std::vector<const ContainerRestart*>& records);

// Gives a reader of the records all of them, whole.
void joinRestarts(WorkloadHistory::Status& status, const std::vector<ContainerRestart>& records);

// Returns those that ended, or were last written, at `from` or later, the latest first.
std::vector<Restart> restartsSince(const WorkloadHistory& history, WallTime from);

// A record has no time for each restart, so this counts all of a container's if its latest is in the period.
int64_t restartCountSince(const WorkloadHistory& history, WallTime from);

// Returns the revision of the newest pod that runs. Returns nothing if none does.
std::optional<std::string> newestRevisionOf(const std::vector<Pod>& pods);

// Leaves out the restarts of earlier revisions, because a later one may be their fix.
std::vector<Restart> restartsOfNewestRevision(const WorkloadHistory& history, WallTime from,
                                              const std::vector<Pod>& pods);

// Groups the findings of several containers' restarts with those that a workload has. Their triggers come
// first.
void addFindingsOf(const std::vector<Restart>& restarts, TeardownStatus& groups);

}  // namespace ebb::diagnosis
