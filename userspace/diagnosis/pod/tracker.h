// Keeps the timelines of a node's pods, and decides when to inspect a pod and when to write its record. It
// does no I/O and reads no clock, so that both the agent and `ebb replay` can use it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "diagnosis/pod/gone_pods.h"
#include "diagnosis/pod/write_policy.h"
#include "diagnosis/restart/restart_tracker.h"

namespace ebb::diagnosis {

// Timers are rounded up to this, so that the pods of a drain share their wake-ups and inspections.
inline constexpr Duration kTick = 250ms;

inline BootTime tickAfter(BootTime moment, Duration tick = kTick) {
  return moment + tick - moment.time_since_epoch() % tick;
}

struct Review {
  std::optional<PodTeardown> record;  // set if the record should be written
  bool closed = false;                // the teardown is complete, and its timeline was dropped
  bool wasWritten = false;            // an earlier review returned a record, which must be completed
  bool corrects = false;              // it had closed before, and `record` adds its late clients
  std::vector<Harm> newHarms;         // the Warnings of that record whose code is new
  bool inspect = false;
  bool urgent = false;     // a diagnosis waits for that inspection
  bool onlyProbe = false;  // nothing of the pod is stopping, so the node's daemons do not matter
  std::vector<ContainerRestart> restarts;  // to be written too
};

class Tracker {
 public:
  explicit Tracker(Thresholds thresholds, bool followsRestarts = true)
      : thresholds_(thresholds),
        followsRestarts_(followsRestarts),
        gone_(thresholds),
        restarts_(thresholds) {}

  // Returns false if the observation adds nothing and was not kept.
  bool observe(Observation observation);

  // Returns the pods with a teardown or a restart that has changed, or whose timer has expired.
  [[nodiscard]] std::vector<std::string> due(BootTime now) const;
  [[nodiscard]] Moment nextDue() const;
  // With many open teardowns, a change waits for the next tick, because one review of many changes costs a
  // fraction of many reviews. The caller must then pass on the kernel's events at every tick.
  [[nodiscard]] bool batches() const { return open_.size() >= batchFrom_; }
  // Makes every teardown due at once from now on, because the agent is about to stop.
  void endBatching();

  // Returns whether the caller should read the pod's cgroups and observe an Occupancy before the review.
  [[nodiscard]] bool wantsOccupancy(const std::string& podUid, BootTime now) const;

  // Call this just before reading the cgroups. An event that is observed afterwards may be newer than that
  // read, so the tracker then asks for another.
  void beginRead(const std::string& podUid) { pods_.at(podUid).readIsCurrent = true; }

  Review review(const std::string& podUid, BootTime now);

  // Makes the pod's next review return a record, even if it has no cause. This is needed when the API may
  // already have an open record, or when there may be no later chance to write one.
  void forceRecord(const std::string& podUid);

  // Takes over the open record of a pod that ran before the node rebooted. That record contains more than a
  // new one could, so later reviews continue it.
  void inherit(const std::string& podUid, PodTeardown record);

  // Drops old data to limit memory use. Returns how many teardowns were dropped because their Pod was never
  // seen. `listedAt` is when the node's pods were last listed. A pod that existed before then and was not in
  // the list will never be seen.
  size_t expire(BootTime now, BootTime listedAt = {});

  [[nodiscard]] const std::set<std::string>& open() const { return open_; }
  // The caller observes an Occupancy for each of these regularly, and then reviews it.
  [[nodiscard]] const GonePods& gone() const { return gone_; }
  [[nodiscard]] std::vector<std::string> known() const;
  [[nodiscard]] const Timeline* timeline(const std::string& podUid) const;
  // Returns the open teardowns whose last review found that no container runs and none can start.
  [[nodiscard]] std::set<std::string> stoppedForGood() const;

  // Returns whether the BPF map's entry for a removed cgroup may still be needed for a record.
  [[nodiscard]] bool needs(const std::string& podUid, const std::string& container,
                           Duration sinceRemoval) const;
  // The same for the counts of a pod's traffic that began at `since`.
  [[nodiscard]] bool needsTraffic(const std::string& podUid, BootTime since, BootTime now) const;

 private:
  struct Tracked {
    Timeline timeline;
    Moment due;              // its time in `schedule_`
    Moment occupancyReadAt;  // unset if the cgroups may have changed since the read
    bool readIsCurrent = false;
    bool stoppedForGood = false;
    Moment inspectedAt;
    std::string stop;  // the name of the one that was last reviewed
    WritePolicy writes;
    std::unique_ptr<PodTeardown> inherited;
  };

  // Describes a pod that was seen in the kernel but not in the API.
  struct UnknownPod {
    std::string uid;
    BootTime began;
    BootTime ended;
  };

  Review reviewTeardown(const std::string& podUid, BootTime now);
  void schedule(const std::string& podUid, Tracked& pod, Moment due);
  [[nodiscard]] std::vector<UnknownPod> unknownPods() const;
  void drop(const UnknownPod& unknown);

  Thresholds thresholds_;
  bool followsRestarts_;
  std::map<std::string, Tracked> pods_;
  std::set<std::string> open_;
  std::set<std::string> unseen_;                         // those of `pods_` without a view
  std::set<std::pair<BootTime, std::string>> schedule_;  // the next review of each pod in `open_`
  GonePods gone_;
  RestartTracker restarts_;
  size_t batchFrom_ = 16;
  size_t dropped_ = 0;
  BootTime pruneAt_;
};

}  // namespace ebb::diagnosis
