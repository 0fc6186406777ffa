// The timelines of a node's pods, and when each deserves another look or a write. No I/O and no
// clock of its own: the agent drives it live, and `ebb replay` from a capture.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "diagnosis/pod/diagnose.h"

namespace ebb::diagnosis {

struct Review {
  std::optional<PodTeardown> record;  // if there is news worth a write
  bool closed = false;                // it is complete, and its timeline is gone
  bool wasWritten = false;            // an earlier review gave a record, which this one must finish
  bool inspect = false;
};

class Tracker {
 public:
  explicit Tracker(Thresholds thresholds) : thresholds_(thresholds) {}

  // False if it adds nothing that is worth keeping.
  bool observe(Observation observation);

  // Pods in teardown that have changed, or whose timer has run out.
  [[nodiscard]] std::vector<std::string> due(BootTime now) const;
  [[nodiscard]] Moment nextDue() const;

  // Whether a fresh Occupancy should be observed before the pod's review.
  [[nodiscard]] bool wantsOccupancy(const std::string& podUid, BootTime now) const;

  // Call it just before taking one. What is observed from then on may have come too late for that read.
  void beginRead(const std::string& podUid) { pods_.at(podUid).readIsCurrent = true; }

  Review review(const std::string& podUid, BootTime now);

  // Makes the pod's next review give a record, notable or not: one may be in the API already, or
  // there may be no later chance.
  void forceRecord(const std::string& podUid);

  // The open record of a pod that this kernel never ran. It knows more than a fresh one could, so
  // that is the record that reviews go on with.
  void inherit(const std::string& podUid, PodTeardown record);

  // Bounds memory. Returns how many teardowns were dropped because their Pod was never seen. One that
  // existed before `listedAt`, when the API named all the node's pods, never will be.
  size_t expire(BootTime now, BootTime listedAt = {});

  [[nodiscard]] const std::set<std::string>& open() const { return open_; }
  [[nodiscard]] std::vector<std::string> known() const;
  [[nodiscard]] const Timeline* timeline(const std::string& podUid) const;

  // Whether what the kernel remembers of a removed cgroup could still go into a record.
  [[nodiscard]] bool needs(const std::string& podUid, const std::string& container,
                           Duration sinceRemoval) const;

 private:
  struct Tracked {
    Timeline timeline;
    Moment due;              // its place in the agenda
    Moment occupancyReadAt;  // unset when something has happened since
    bool readIsCurrent = false;
    Moment inspectedAt;
    std::optional<std::string> written;  // the gist of the last record given out
    std::unique_ptr<PodTeardown> inherited;
  };

  // A pod that the kernel has shown and the API has not.
  struct UnknownPod {
    std::string uid;
    BootTime began;
    BootTime ended;
  };

  void schedule(const std::string& podUid, Tracked& pod, Moment due);
  [[nodiscard]] std::vector<UnknownPod> unknownPods() const;
  void drop(const UnknownPod& unknown);

  Thresholds thresholds_;
  std::map<std::string, Tracked> pods_;
  std::set<std::string> open_;
  std::set<std::pair<BootTime, std::string>> schedule_;  // of the open ones
  size_t dropped_ = 0;
};

}  // namespace ebb::diagnosis
