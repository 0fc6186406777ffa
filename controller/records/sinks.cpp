#include "controller/records/sinks.h"

#include "base/metrics.h"
#include "diagnosis/findings/namespaced.h"
#include "kube/workloads.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kNodeDuration{"ebb_node_teardown_duration_seconds",
                                        "How long finished node teardowns took, by outcome."};
constexpr size_t kMaxWaiting = 10'000;

kube::Event eventOnPod(const RecordUpdate& update, const auto& finding, const std::string& detail) {
  const PodRef& pod = update.pod ? update.pod->spec.pod : update.restart->spec.pod;
  const std::string about = finding.container.empty() ? "" : fmt::format("Container {}: ", finding.container);
  return {.regarding = {kube::kPods.resource, pod.name, pod.ns},
          .uid = pod.uid,
          .reason = nameOf(finding.code),
          .action = update.pod ? "Teardown" : "Restart",
          .note = fmt::format("{}{} {}", about, detail, finding.fix),
          .occasion = update.pod ? "" : "restart of " + finding.container};
}

// A Node's Events are in the namespace `default`, whose readers must learn nothing of the pods of others.
kube::Event eventOnNode(const NodeTeardown::Spec& spec, const auto& finding) {
  const auto pods = static_cast<size_t>(podCountOf(finding));
  return {.regarding = {kube::kNodes.resource, spec.node.name},
          .uid = spec.node.uid,
          .reason = nameOf(finding.code),
          .action = "Teardown",
          .note = fmt::format(
              "The node's teardown has {}{}. For the details and the fix, run `ebb why node/{}`.",
              nameOf(finding.code), pods > 0 ? " in " + counted(pods, "pod") : "", spec.node.name),
          .occasion = std::to_string(spec.episode)};
}

}  // namespace

void EventSink::accept(const RecordUpdate& update) {
  for (Cause cause : update.newCauses) {
    diagnosis::keepOwnFacts(cause);
    add(update.node ? eventOnNode(update.node->spec, cause) : eventOnPod(update, cause, cause.fullDetail()));
  }
  for (const Harm& harm : update.newHarms) {
    kube::Event event =
        update.node ? eventOnNode(update.node->spec, harm) : eventOnPod(update, harm, harm.detail);
    if (!update.node && harm.port) event.occasion += std::to_string(*harm.port);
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
  if (!update.finished || update.repeated || !update.node) return;
  const NodeTeardown::Status& status = update.node->status;
  metrics::observe(kNodeDuration, {{"outcome", nameOf(status.outcome.value_or(Outcome::Deleted))}},
                   std::chrono::milliseconds(status.durationMs));
}

}  // namespace ebb::controller
