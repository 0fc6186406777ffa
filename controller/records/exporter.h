// Tells the world outside the records: one Event for each cause, and one line of JSON on standard
// output for each finished record, for the log pipeline that keeps long history.
#pragma once

#include <deque>

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"

namespace ebb::controller {

class Announcer final : public Job {
 public:
  Announcer(Cluster& cluster, std::shared_ptr<TeardownState> state);

  Result<> reconcile(const std::string& key) override;
  void beginTerm() override;

 private:
  struct News {
    BootTime at;
    std::vector<kube::Event> events;
    std::function<std::string()> line;  // set for a record that has just finished
  };

  template <class Record>
  void hear(const kube::Change<Record>& change, const kube::Event& subject);

  Cluster& cluster_;
  std::shared_ptr<TeardownState> state_;
  std::mutex mutex_;
  std::deque<News> news_;
};

}  // namespace ebb::controller
