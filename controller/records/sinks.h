// The controller's outputs for records. To add one, derive from QueuedSink and add it in feature.cpp.
#pragma once

#include <deque>

#include "controller/runtime/reconciler.h"
#include "ebb/api/record_sink.h"

namespace ebb::controller {

// A sink with its own queue and worker, so that a slow output does not delay the others. The queue holds
// 10,000 updates and then drops the oldest. On a standby it accepts nothing.
class QueuedSink : public Reconciler, public RecordSink {
 public:
  using Reconciler::Reconciler;
  void accept(const RecordUpdate& update) override;

 protected:
  // After an error it is called again with the same update, with backoff.
  virtual Result<> deliver(const RecordUpdate& update) = 0;
  void onStartedLeading() override;

 private:
  Result<Requeue> deliverOldest();

  std::mutex mutex_;
  std::deque<RecordUpdate> waiting_;
  Task deliverOldest_ = addTask("deliver", [this] { return deliverOldest(); });
};

// Creates one Event for each cause.
class EventSink final : public QueuedSink {
 public:
  explicit EventSink(Cluster& cluster) : QueuedSink("export-events", cluster) {}
  Result<> deliver(const RecordUpdate& update) override;
};

// Prints each finished record as one line of JSON on standard output, for the cluster's log pipeline.
class JsonLineSink final : public QueuedSink {
 public:
  explicit JsonLineSink(Cluster& cluster) : QueuedSink("export-lines", cluster) {}
  Result<> deliver(const RecordUpdate& update) override;
};

// Observes the duration of each finished node teardown.
class NodeMetricsSink final : public RecordSink {
 public:
  void accept(const RecordUpdate& update) override;
};

}  // namespace ebb::controller
