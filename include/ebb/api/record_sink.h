// An output for records. The agent's Recorder and the controller's RecordExporter decide what has changed,
// and pass each change to all of their sinks.
#pragma once

#include "ebb/api/restart.h"

namespace ebb {

struct RecordUpdate {
  // Exactly one of these three is set.
  std::shared_ptr<const PodTeardown> pod;
  std::shared_ptr<const NodeTeardown> node;
  std::shared_ptr<const ContainerRestart> restart;
  // The record as it is to be stored. Only the agent sets this.
  std::string json;
  // This is a final version that the sinks have not had.
  bool finished = false;
  // An earlier version was passed to the sinks. Only the agent sets this.
  bool replacesEarlier = false;
  // A final version was passed before, and this one adds late clients. Only the agent sets this.
  bool corrects = false;
  // An earlier leader has passed this to its sinks, and may have stopped before all had sent it.
  bool repeated = false;
  // A sink keeps a copy of this until it has sent the record or given up. Only then is the record exported.
  std::shared_ptr<const void> inFlight;
  // The Warnings that the previous version did not have. The agent sets them only if it `corrects`. A new
  // leader may repeat them.
  std::vector<Cause> newCauses;
  std::vector<Harm> newHarms;
  // How much a restart's count has grown. Only the controller sets this.
  int64_t newRestarts = 0;
};

class RecordSink : public Immovable {
 public:
  // Must not block. A sink that does I/O has a bounded queue and a thread of its own.
  virtual void accept(const RecordUpdate& update) = 0;
};

}  // namespace ebb
