#include "controller/records/sinks.h"

#include <nlohmann/json.hpp>

#include "base/metrics.h"
#include "kube/events.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kNodeDuration{"ebb_node_teardown_duration_seconds",
                                        "How long finished node teardowns took, by outcome."};
constexpr size_t kMaxWaiting = 10'000;

kube::Event eventFor(const RecordUpdate& update, const Cause& cause) {
  std::string about = cause.container.empty() ? "" : fmt::format("Container {}: ", cause.container);
  if (cause.pods && !cause.pods->empty()) about = fmt::format("Pod {}: ", cause.pods->front());
  kube::Event event{.reason = nameOf(cause.code),
                    .action = "Teardown",
                    .note = fmt::format("{}{} {}", about, cause.detail, cause.fix)};
  if (update.pod) {
    event.regarding = {kube::kPods.resource, update.pod->spec.pod.name, update.pod->spec.pod.ns};
    event.uid = update.pod->spec.pod.uid;
  } else {
    event.regarding = {kube::kNodes.resource, update.node->spec.node.name};
    event.uid = update.node->spec.node.uid;
    event.occasion = std::to_string(update.node->spec.episode);
  }
  return event;
}

}  // namespace

void QueuedSink::accept(const RecordUpdate& update) {
  const std::scoped_lock lock(mutex_);
  if (!queue_.enabled()) return;
  if (waiting_.size() >= kMaxWaiting) waiting_.pop_front();
  waiting_.push_back(update);
  if (waiting_.size() == 1) deliverOldest_(0s);
}

void QueuedSink::onStartedLeading() {
  const std::scoped_lock lock(mutex_);
  waiting_.clear();
}

Result<Requeue> QueuedSink::deliverOldest() {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) return {};
  RecordUpdate update = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();
  const Result<> delivered = deliver(update);
  if (delivered) return Requeue{0s};
  lock.lock();
  waiting_.push_front(std::move(update));
  return delivered.error();
}

// Each Event has a fixed name, so sending one twice creates it once.
Result<> EventSink::deliver(const RecordUpdate& update) {
  for (const Cause& cause : update.newCauses) {
    const kube::Event event = eventFor(update, cause);
    const Result<> sent = kube::publish(client_, event);
    // An Event that fails is not retried, because the record has the same information.
    if (!sent && !sent.failedWith(Fault::Cancelled))
      log::warn("cannot create an Event for {}: {}", event.regarding.name, sent.error().message);
  }
  return {};
}

Result<> JsonLineSink::deliver(const RecordUpdate& update) {
  if (!update.finished) return {};
  Json object = Json::parse(update.json);
  object["metadata"] = {{"name", object["metadata"]["name"]}};
  fmt::print("{}\n", json::dump(object));
  std::fflush(stdout);
  return {};
}

void NodeMetricsSink::accept(const RecordUpdate& update) {
  if (!update.finished || !update.node) return;
  const NodeTeardown::Status& status = update.node->status;
  metrics::observe(kNodeDuration, {{"outcome", nameOf(status.outcome.value_or(Outcome::Deleted))}},
                   std::chrono::milliseconds(status.durationMs));
}

}  // namespace ebb::controller
