#include "controller/records/sinks.h"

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
                    .note = fmt::format("{}{} {}", about, cause.fullDetail(), cause.fix)};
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
  if (waiting_.size() >= kMaxWaiting) waiting_.erase(waiting_.begin());
  queue_.add(waiting_.emplace(fmt::format("{:012}", ++accepted_), update).first->first);
}

void QueuedSink::onStartedLeading() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, update] : waiting_) queue_.add(key);
}

Result<Requeue> QueuedSink::reconcile(const std::string& key) {
  std::unique_lock lock(mutex_);
  const auto found = waiting_.find(key);
  if (found == waiting_.end()) return {};
  const RecordUpdate update = found->second;
  lock.unlock();
  EBB_TRY(deliver(update));
  lock.lock();
  waiting_.erase(key);
  return {};
}

void EventSink::accept(const RecordUpdate& update) {
  if (!update.newCauses.empty())
    QueuedSink::accept({.pod = update.pod, .node = update.node, .newCauses = update.newCauses});
}

// Each Event has a fixed name, so sending one twice creates it once.
Result<> EventSink::deliver(const RecordUpdate& update) {
  for (const Cause& cause : update.newCauses)
    EBB_TRY(kube::publishUnlessRefused(client_, eventFor(update, cause)));
  return {};
}

void NodeMetricsSink::accept(const RecordUpdate& update) {
  if (!update.finished || !update.node) return;
  const NodeTeardown::Status& status = update.node->status;
  metrics::observe(kNodeDuration, {{"outcome", nameOf(status.outcome.value_or(Outcome::Deleted))}},
                   std::chrono::milliseconds(status.durationMs));
}

}  // namespace ebb::controller
