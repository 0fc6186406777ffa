// Tells the world outside the records: one Event for each cause, and one line of JSON on standard
// output for each finished record, for the log pipeline that keeps long history.
#pragma once

#include <deque>

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"

namespace ebb::controller {

class RecordExporter final : public Reconciler {
 public:
  RecordExporter(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker);

  Result<> reconcile(const std::string& key) override;
  void onStartedLeading() override;

 private:
  struct News {
    BootTime at;
    std::vector<kube::Event> events;
    std::function<std::string()> line;  // set for a record that has just finished
  };

  template <class Record>
  void hear(const kube::Change<Record>& change, const kube::Event& subject);

  Cluster& cluster_;
  std::shared_ptr<DeletionTracker> deletions_;
  std::mutex mutex_;
  std::deque<News> news_;
};

}  // namespace ebb::controller
