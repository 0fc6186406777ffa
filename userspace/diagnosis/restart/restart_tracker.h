// Decides when to look at a container that may be restarted, and when to write its record. It does no I/O and
// reads no clock.
//
// The runtime sends the same signal for a restart, a reload and the stop of a whole pod, and the API shows
// some of those only when they are over. So a record is finished only when the Pod shows that the container
// has ended and the pod goes on. It is written earlier only if the kernel has shown the trigger.
#pragma once

#include <map>
#include <set>

#include "diagnosis/restart/diagnose_restart.h"

namespace ebb::diagnosis {

struct RestartReview {
  std::vector<ContainerRestart> records;
  bool inspectProbe = false;
  bool inspectStop = false;
};

class RestartTracker {
 public:
  explicit RestartTracker(Thresholds thresholds) : thresholds_(thresholds) {}

  void notice(const PodSeen& view);
  // Call this only while the pod is not terminating.
  void notice(const KernelEvent& event, const Timeline& timeline);
  // Keeps a read or an inspection, and returns true, if one was asked for.
  bool keep(const Observation& sample);

  // These pods want a review, each from that time on.
  [[nodiscard]] const std::map<std::string, BootTime>& schedule() const { return schedule_; }
  [[nodiscard]] bool wantsRead(const std::string& podUid, BootTime now) const;

  // If the pod is terminating, this ends all of its restarts.
  RestartReview review(const std::string& podUid, const Timeline& timeline, bool terminating, BootTime now);

  // Returns whether a container of the pod may be in a restart now.
  [[nodiscard]] bool isOpen(const std::string& podUid) const;
  // Counts of the pod's traffic that began by this time are of a restart that is over.
  [[nodiscard]] BootTime countedUntil(const std::string& podUid) const;

  void expire(BootTime now);
  void forget(const std::string& podUid);

 private:
  // Describes a container that has had a hook, a signal or an OOM kill.
  struct Candidate {
    BootTime since;
    Moment inspectAt;
    int inspections = 0;                      // how many it has asked for
    std::optional<ContainerRestart> written;  // its open record
  };

  struct Watched {
    std::map<std::string, ContainerRun> runs;  // these two are by container ID
    std::map<std::string, Candidate> candidates;
    std::map<std::string, uint32_t> specHashes;  // by container name
    std::set<std::string> finished;              // the IDs in `runs` that need no more review
    Timeline samples;
    Moment probeFailedAt;      // of the failure for which it was last inspected
    int probeInspections = 0;  // how many are still to come for that failure
    BootTime countedUntil;
  };

  class Reviewer;

  Thresholds thresholds_;
  std::map<std::string, Watched> pods_;
  std::map<std::string, BootTime> schedule_;
};

}  // namespace ebb::diagnosis
