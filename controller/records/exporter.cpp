#include "controller/records/exporter.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kNodeDuration{"ebb_node_teardown_duration_seconds",
                                        "How long finished node teardowns took, by outcome."};

constexpr const char* kKey = "news";
constexpr size_t kMaxWaiting = 10'000;
// Older news was the last leader's to tell. Telling an Event twice is harmless: it has one name.
constexpr Duration kFresh = 30s;

void measure(const PodTeardown& /*record*/) {}

void measure(const NodeTeardown& record) {
  metrics::observe(kNodeDuration,
                   {{"outcome", std::string(nameOf(record.status.outcome.value_or(Outcome::Deleted)))}},
                   std::chrono::milliseconds(record.status.durationMs));
}

std::string noteOn(const Cause& cause) {
  std::string about = cause.container.empty() ? "" : fmt::format("Container {}: ", cause.container);
  if (cause.pods && !cause.pods->empty()) about = fmt::format("Pod {}: ", cause.pods->front());
  return fmt::format("{}{} {}", about, cause.detail, cause.fix);
}

}  // namespace

RecordExporter::RecordExporter(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker)
    : Reconciler("announce", cluster.clock()), cluster_(cluster), deletions_(std::move(tracker)) {
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    const PodRef& pod = change.latest().spec.pod;
    hear(change, {.regarding = {kube::kPods.resource, pod.name, pod.ns}, .uid = pod.uid});
  });
  deletions_->nodeTeardowns.onChange([this](const kube::Change<NodeTeardown>& change) {
    const NodeTeardown::Spec& spec = change.latest().spec;
    hear(change, {.regarding = {kube::kNodes.resource, spec.node.name},
                  .uid = spec.node.uid,
                  .occasion = std::to_string(spec.episode)});
  });
}

template <class Record>
void RecordExporter::hear(const kube::Change<Record>& change, const kube::Event& subject) {
  if (!change.after) return;
  const auto& status = change.after->status;
  const Clock& clock = cluster_.clock();
  if (change.late && !change.before && status.complete() && clock.wall() - status.endedAt() > kFresh) return;

  News news{clock.now()};
  for (const Cause& cause : status.causes) {
    if (change.before && change.before->status.hasCause(cause.code)) continue;
    kube::Event& event = news.events.emplace_back(subject);
    event.reason = nameOf(cause.code);
    event.action = "Teardown";
    event.note = noteOn(cause);
  }
  const bool wasFinished = change.before && change.before->status.complete() &&
                           change.before->status.durationMs == status.durationMs;
  if (status.complete() && !wasFinished) {
    news.line = [record = change.after] {
      measure(*record);
      Json object = kube::toObject(*record);
      object["metadata"] = {{"name", record->meta.name}};
      return json::dump(object);
    };
  }
  if (news.events.empty() && !news.line) return;
  const std::scoped_lock lock(mutex_);
  if (news_.size() == kMaxWaiting) news_.pop_front();
  news_.push_back(std::move(news));
  queue().add(kKey);
}

void RecordExporter::onStartedLeading() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(news_, [&](const News& news) { return cluster_.clock().now() - news.at > kFresh; });
}

Result<> RecordExporter::reconcile(const std::string& /*key*/) {
  std::unique_lock lock(mutex_);
  if (news_.empty()) return {};
  News news = std::move(news_.front());
  news_.pop_front();
  if (!news_.empty()) queue().add(kKey);
  lock.unlock();

  if (news.line) {
    fmt::print("{}\n", news.line());
    std::fflush(stdout);
  }
  // Like any client's, these are sent once and not retried: the record is what lasts.
  for (const kube::Event& event : news.events) {
    const Result<> sent = kube::publish(cluster_.client, event);
    if (!sent && !sent.failedWith(Fault::Cancelled))
      log::warn("no Event for {} {}: {}", event.regarding.resource.kind, event.regarding.name,
                sent.error().message);
  }
  return {};
}

}  // namespace ebb::controller
