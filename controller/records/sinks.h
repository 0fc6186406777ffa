// The controller's outputs for records. To add one, implement RecordSink and add it in feature.cpp.
#pragma once

#include "controller/runtime/reconciler.h"
#include "ebb/api/record_sink.h"
#include "kube/events.h"

namespace ebb::controller {

// Creates an Event for each new Warning. Each Event has its own key, so one that fails does not delay the
// others, and it is retried in the next term too. At most 10,000 wait, and then the oldest is dropped.
class EventSink final : public Reconciler, public RecordSink {
 public:
  explicit EventSink(Cluster& cluster) : Reconciler("export-events", cluster) {}

  void accept(const RecordUpdate& update) override;
  Result<Requeue> reconcile(const std::string& key) override;
  void onStartedLeading() override;

  // If the Event has no UID, that of the object with its name is read. Any thread may call it.
  void add(kube::Event event);

 private:
  Result<> send(kube::Event event);

  std::mutex mutex_;
  std::map<std::string, kube::Event> waiting_;  // the keys sort in the order of arrival
  uint64_t accepted_ = 0;
};

// Observes the duration of each finished node teardown.
class NodeMetricsSink final : public RecordSink {
 public:
  void accept(const RecordUpdate& update) override;
};

}  // namespace ebb::controller
