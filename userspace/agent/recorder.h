// Turns observations into records, passes the records to the sinks, and keeps the journal. Only the agent's
// main loop uses it.
#pragma once

#include <deque>

#include "agent/agent_metrics.h"
#include "agent/capture.h"
#include "agent/inspection_queue.h"
#include "agent/outbox.h"
#include "diagnosis/pod/tracker.h"

namespace ebb::agent {

struct RecorderOptions {
  bool followsRestarts = true;
  bool mapsArePinned = false;  // if so, the journal leaves out what the next agent finds in them
};

class Recorder {
 public:
  // Restores its state from the journal.
  Recorder(Storage& storage, Outbox& outbox, const diagnosis::Thresholds& thresholds,
           std::optional<Capture> capture, RecorderOptions options = {});

  void addSink(RecordSink& sink) { sinks_.push_back(&sink); }

  void observe(Observation observation);

  // Reviews the pods, and returns those that should be inspected.
  std::map<std::string, InspectionKind> review(const std::vector<std::string>& podUids, BootTime now);

  void commit(BootTime now);
  // Returns when the next review or commit is due.
  [[nodiscard]] BootTime nextDue() const;

  // Call this before a stop, because an upgrade may replace the pinned maps.
  void journalOpenTeardowns();

  // Rewrites the storage from memory, if a full or broken disk made a write fail.
  void repairStorage();

  diagnosis::Tracker& tracker() { return tracker_; }
  TeardownMetrics& metrics() { return metrics_; }

 private:
  enum class Journal : uint8_t { Pod, NotInMap, Everything };

  [[nodiscard]] bool isInMap(const KernelEvent& event) const;
  [[nodiscard]] bool needsJournal(const Observation& observation, const diagnosis::Timeline& open) const;
  void rewriteJournal(const std::string& podUid, Journal extent);

  Storage& storage_;
  Outbox& outbox_;
  bool mapsArePinned_;

  std::optional<Capture> capture_;
  diagnosis::Tracker tracker_;
  TeardownMetrics metrics_;
  std::vector<RecordSink*> sinks_{&metrics_, &outbox_};
  std::deque<std::pair<BootTime, std::string>> unsynced_;  // when each record must be sent or on disk
};

}  // namespace ebb::agent
