// Decides what a WorkloadHistory holds. This code does no I/O.
//
// Each stop is counted once. A listed stop is known by its UID, and a later version of its record replaces
// it. When it moves into the totals, they keep a hash of the UID. When the hashes are dropped, `countedUntil`
// covers them. All three are in the one object, so every leader comes to the same result.
#pragma once

#include <functional>
#include <set>

#include "ebb/api/history.h"

namespace ebb::diagnosis {

// Identifies a set of pods, in whatever order they were added and removed.
class PodSetDigest {
 public:
  void toggle(const std::string& uid) { bits_ ^= parseInteger<uint64_t>(hashOf(uid), 16).value_or(0); }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", bits_); }

 private:
  uint64_t bits_ = 0;
};

// Returns whether the pod belongs to `runningPods`. One that has yet to start does.
inline bool isRunning(const Pod& pod) { return !pod.meta.deleting() && !pod.finished(); }

// Says which stops a history has counted.
class CountedStops {
 public:
  explicit CountedStops(const WorkloadHistory::Status& status);

  [[nodiscard]] bool contain(const std::string& uid, WallTime startedAt) const;
  // The same, but false if the stop is listed and still waits for its complete record.
  [[nodiscard]] bool containRecordOf(const std::string& uid, WallTime startedAt) const;

 private:
  std::map<std::string, bool> listed_;  // whether it has a complete record, by UID
  std::set<std::string> ids_;
  std::optional<WallTime> until_;
};

enum class PodState : uint8_t { Running, Terminating, Gone };

// Holds what the controller knows of a workload.
struct HistoryFacts {
  std::vector<ListedStop> deletions;  // those that it saw, at least until a history has counted them
  std::vector<const PodTeardown*> records;
  std::function<PodState(const ListedStop&)> stateOf;
  std::string runningPods;
  WallTime watchedSince;
  WallTime now;
  std::vector<const ContainerRestart*> restarts;
  std::vector<std::string> runningRevisions;
};

struct HistoryLimits {
  size_t latest = 10;  // this many of the latest stops stay listed, and as many of those with a Warning
  size_t open = 400;
  size_t listedBytes = 256'000;
  size_t totals = 16;
  size_t ids = 500;
  size_t recentIds = 8000;
};

// Returns the history as it should be now, or nothing if it needs no write.
std::optional<WorkloadHistory> advanceHistory(const WorkloadHistory& stored, const HistoryFacts& facts,
                                              const HistoryLimits& limits = {});

// Gives a reader of the records their whole evidence, in place of what the history has in brief.
void joinRecords(WorkloadHistory& history, const std::vector<PodTeardown>& records);

// These cover the stops that are open or ended at `from` or later. One of the history's totals counts whole
// if its last stop does. The revision that stopped last comes first.
std::vector<StopTotals> totalsByRevision(const WorkloadHistory& history, WallTime from);
StopTotals totalsSince(const WorkloadHistory& history, WallTime from);

// A rollout ends when no pod has been terminating for this long.
inline constexpr Duration kRolloutGap = 2min;

// Returns the stops of the last revision in the last rollout.
StopTotals latestRolloutOf(const WorkloadHistory& history);

}  // namespace ebb::diagnosis
