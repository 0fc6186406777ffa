#include "controller/records/sinks.h"

#include "base/metrics.h"
#include "kube/workloads.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kNodeDuration{"ebb_node_teardown_duration_seconds",
                                        "How long finished node teardowns took, by outcome."};
constexpr size_t kMaxWaiting = 10'000;

kube::Event eventFor(const RecordUpdate& update, const auto& finding, const std::string& detail) {
  std::string about = finding.container.empty() ? "" : fmt::format("Container {}: ", finding.container);
  if (finding.pods && !finding.pods->empty()) about = fmt::format("Pod {}: ", finding.pods->front());
  kube::Event event{.reason = nameOf(finding.code),
                    .action = "Teardown",
                    .note = fmt::format("{}{} {}", about, detail, finding.fix)};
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

void EventSink::accept(const RecordUpdate& update) {
  for (const Cause& cause : update.newCauses) add(eventFor(update, cause, cause.fullDetail()));
  for (const Harm& harm : update.newHarms) {
    kube::Event event = eventFor(update, harm, harm.detail);
    if (harm.port) event.occasion = std::to_string(*harm.port);
    add(std::move(event));
  }
}

void EventSink::add(kube::Event event) {
  const std::scoped_lock lock(mutex_);
  if (!queue_.enabled()) return;
  if (waiting_.size() >= kMaxWaiting) waiting_.erase(waiting_.begin());
  queue_.add(waiting_.emplace(fmt::format("{:012}", ++accepted_), std::move(event)).first->first);
}

void EventSink::onStartedLeading() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, event] : waiting_) queue_.add(key);
}

Result<Requeue> EventSink::reconcile(const std::string& key) {
  std::unique_lock lock(mutex_);
  const auto found = waiting_.find(key);
  if (found == waiting_.end()) return {};
  const kube::Event event = found->second;
  lock.unlock();
  EBB_TRY(send(event));
  lock.lock();
  waiting_.erase(key);
  return {};
}

Result<> EventSink::send(kube::Event event) {
  // `kubectl describe` shows only the Events that have the object's UID.
  if (event.uid.empty() && kube::workloadKindNamed(event.regarding.resource.kind) != nullptr) {
    const auto object = client_.get(event.regarding);
    if (!object) return orGone(object);
    event.uid = (*object)["metadata"]["uid"].text();
  }
  // Each Event has a fixed name, so sending one twice creates it once.
  return kube::publishUnlessRefused(client_, event);
}

void NodeMetricsSink::accept(const RecordUpdate& update) {
  if (!update.finished || !update.node) return;
  const NodeTeardown::Status& status = update.node->status;
  metrics::observe(kNodeDuration, {{"outcome", nameOf(status.outcome.value_or(Outcome::Deleted))}},
                   std::chrono::milliseconds(status.durationMs));
}

}  // namespace ebb::controller
