// The agent's metrics, and the sink that counts teardowns. docs/operations.md lists the metrics.
#pragma once

#include <map>

#include "ebb/api/record_sink.h"
#include "tracer/tracer.h"

namespace ebb::agent {

void countDropped(const char* reason, size_t records);
void showOutbox(size_t records);

class TeardownMetrics final : public RecordSink {
 public:
  // Starts every counter at zero, so that its first increase shows in a rate.
  TeardownMetrics();

  void accept(const RecordUpdate& update) override;
  void note(const tracer::Losses& losses);
  // Call this if the pod's Node registered again, so that the pod is no longer terminating.
  void withdraw(const std::string& podUid);

 private:
  struct Open {
    WallTime startedAt;
    bool overdue = false;
    bool stuck = false;
    bool outliving = false;
  };

  void showOpen() const;

  std::map<std::string, Open> open_;
  tracer::Losses counted_;
};

}  // namespace ebb::agent
