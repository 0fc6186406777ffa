// Turns observations into records, and keeps both on disk. The agent's loop owns it.
#pragma once

#include "agent/agent_metrics.h"
#include "agent/capture.h"
#include "agent/outbox.h"
#include "diagnosis/pod/tracker.h"

namespace ebb::agent {

class Recorder {
 public:
  // Starts from the journal. Without `recordHealthy`, healthy teardowns go to the metrics alone.
  Recorder(Storage& storage, Outbox& outbox, const diagnosis::Thresholds& thresholds, bool recordHealthy,
           std::optional<Capture> capture);

  void observe(Observation observation);

  // Reviews the pods, and returns those that should be inspected.
  std::set<std::string> review(const std::vector<std::string>& podUids, BootTime now);

  void commit(BootTime now);
  // When a review or a commit is next due.
  [[nodiscard]] BootTime nextDue() const;

  // Brings the storage up to date, if a full or broken disk has left it behind.
  void repairStorage();

  diagnosis::Tracker& tracker() { return tracker_; }
  TeardownMetrics& metrics() { return metrics_; }

 private:
  void rewriteJournal(const std::string& podUid, bool withEvents = false);

  Storage& storage_;
  Outbox& outbox_;
  bool recordHealthy_;
  std::optional<Capture> capture_;
  diagnosis::Tracker tracker_;
  TeardownMetrics metrics_;
  BootTime syncAt_ = BootTime::max();
};

}  // namespace ebb::agent
