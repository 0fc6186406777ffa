// The controller's outputs for records. To add one, derive from QueuedSink and add it in feature.cpp.
#pragma once

#include "controller/runtime/reconciler.h"
#include "ebb/api/record_sink.h"

namespace ebb::controller {

// A sink with its own queue and worker, so that a slow output does not delay the others. The queue holds
// 10,000 updates and then drops the oldest. On a standby it accepts nothing. Each update has its own key, so
// one that fails does not delay the others.
class QueuedSink : public Reconciler, public RecordSink {
 public:
  using Reconciler::Reconciler;
  void accept(const RecordUpdate& update) override;

 protected:
  // After an error it is called again with the same update, with backoff, and also in the next term.
  virtual Result<> deliver(const RecordUpdate& update) = 0;

 private:
  Result<Requeue> reconcile(const std::string& key) final;
  void onStartedLeading() final;

  std::mutex mutex_;
  std::map<std::string, RecordUpdate> waiting_;  // the keys sort in the order of arrival
  uint64_t accepted_ = 0;
};

// Creates one Event for each cause.
class EventSink final : public QueuedSink {
 public:
  explicit EventSink(Cluster& cluster) : QueuedSink("export-events", cluster) {}
  void accept(const RecordUpdate& update) override;

 private:
  Result<> deliver(const RecordUpdate& update) override;
};

// Observes the duration of each finished node teardown.
class NodeMetricsSink final : public RecordSink {
 public:
  void accept(const RecordUpdate& update) override;
};

}  // namespace ebb::controller
