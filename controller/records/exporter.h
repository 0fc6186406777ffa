// Finds new causes and newly finished records, and passes them to the sinks. The stores keep only the fields
// that this release knows, so it reads a finished record from the API server first.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/records/sinks.h"

namespace ebb::controller {

class RecordExporter final : public QueuedSink {
 public:
  RecordExporter(Cluster& cluster, DeletionTracker& deletions, std::vector<RecordSink*> sinks);

 private:
  void onStartedLeading() override;
  template <class Record>
  void noteChange(const kube::Change<Record>& change);
  Result<> deliver(const RecordUpdate& update) override;

  DeletionTracker& deletions_;
  std::vector<RecordSink*> sinks_;
};

}  // namespace ebb::controller
