// The sink that writes ContainerRestarts to the API server. It is apart from the outbox, so that no crash
// loop can delay a teardown's record or take its room.
//
// A node writes a few records at once, and then one every five seconds. Only the latest version of each
// waits, in memory. Workloads take turns, so a new fault is not behind a hundred old ones.
#pragma once

#include <map>

#include "ebb/api/record_sink.h"
#include "kube/records.h"
#include "kube/work_queue.h"

namespace ebb::agent {

class RestartWriter final : public RecordSink {
 public:
  explicit RestartWriter(kube::Client client) : client_(std::move(client)) {}

  void accept(const RecordUpdate& update) override;

  // Lifts the rate limit, because the agent is about to stop.
  void flush();
  [[nodiscard]] size_t size() const;

  // A worker on this queue writes the records.
  kube::WorkQueue& queue() { return queue_; }

 private:
  struct Waiting {
    std::shared_ptr<const ContainerRestart> record;
    std::vector<WallTime> starts;  // of each version since the last write
    BootTime since;
  };

  Result<kube::Requeue> writeNext();
  [[nodiscard]] Result<> write(const Waiting& waiting) const;

  kube::Client client_;
  kube::RateLimiter limit_{5s, 7};

  mutable std::mutex mutex_;
  std::map<std::string, Waiting> waiting_;                 // by name
  std::map<std::string, BootTime, std::less<>> servedAt_;  // by the key of the workload's history
  BootTime nextWriteAt_;
  bool flushing_ = false;
  kube::WorkQueue queue_{
      "restarts", client_.clock(), [this](const auto& /*key*/) { return writeNext(); }, {50ms, 5s}};
};

}  // namespace ebb::agent
