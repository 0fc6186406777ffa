// Sends each finished teardown to an OpenTelemetry collector. It has its own queue and worker, so a collector
// that is down or slow delays nothing else.
#pragma once

#include <deque>

#include "controller/otlp/encoding.h"
#include "controller/otlp/settings.h"
#include "controller/runtime/reconciler.h"
#include "ebb/api/record_sink.h"

namespace ebb::otlp {

class OtlpSink final : public controller::Reconciler, public RecordSink {
 public:
  static constexpr size_t kMaxQueuedSpans = 16'384;
  static constexpr Duration kMaxAge = 10min;

  OtlpSink(controller::Cluster& cluster, Settings settings, std::shared_ptr<kube::Transport> transport);

  void accept(const RecordUpdate& update) override;

 private:
  struct Queued {
    Trace trace;
    BootTime since;
    std::vector<std::shared_ptr<const void>> inFlight;
  };

  Result<kube::Requeue> sendBatch();
  std::optional<Queued> takeBatch();
  // Fails only if the batch may be sent again.
  Result<> post(const Trace& batch);
  Result<kube::Response> send(const kube::Request& request);

  Settings settings_;
  std::shared_ptr<kube::Transport> transport_;
  Task send_ = addTask("send", [this] { return sendBatch(); });

  // Only the worker uses these.
  std::optional<Queued> batch_;
  kube::Backoff backoff_{"sending traces", {.first = 1s, .longest = 15s}};
  BootTime retryAt_;
  std::string lastWarning_;

  std::mutex mutex_;
  std::deque<Queued> waiting_;
  size_t waitingSpans_ = 0;
};

}  // namespace ebb::otlp
