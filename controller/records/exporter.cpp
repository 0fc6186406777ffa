#include "controller/records/exporter.h"

#include <nlohmann/json.hpp>

namespace ebb::controller {
namespace {

// A record that ended longer ago than this is assumed to have been exported by the previous leader.
constexpr Duration kFresh = 30s;

RecordUpdate updateOf(std::shared_ptr<const PodTeardown> record) { return {.pod = std::move(record)}; }
RecordUpdate updateOf(std::shared_ptr<const NodeTeardown> record) { return {.node = std::move(record)}; }

}  // namespace

RecordExporter::RecordExporter(Cluster& cluster, DeletionTracker& deletions, std::vector<RecordSink*> sinks)
    : QueuedSink("announce", cluster), deletions_(deletions), sinks_(std::move(sinks)) {
  cluster.podTeardowns.onChange([this](const auto& change) { noteChange(change); });
  deletions.nodeTeardowns.onChange([this](const auto& change) { noteChange(change); });
}

void RecordExporter::onStartedLeading() {
  QueuedSink::onStartedLeading();
  for (const auto& record : cluster_.podTeardowns.all()) noteChange<PodTeardown>({nullptr, record, true});
  for (const auto& record : deletions_.nodeTeardowns.all()) noteChange<NodeTeardown>({nullptr, record, true});
}

template <class Record>
void RecordExporter::noteChange(const kube::Change<Record>& change) {
  if (!change.after) return;
  const auto& status = change.after->status;
  if (change.late && !change.before && status.complete() && clock().wall() - status.endedAt() > kFresh)
    return;
  const auto before = change.before ? change.before->status : typename Record::Status();
  RecordUpdate update = updateOf(change.after);
  update.finished = status.complete() && !(before.complete() && before.durationMs == status.durationMs);
  std::ranges::copy_if(status.causes, std::back_inserter(update.newCauses),
                       [&](const Cause& cause) { return !before.hasCause(cause.code); });
  if (update.finished || !update.newCauses.empty()) accept(update);
}

Result<> RecordExporter::deliver(const RecordUpdate& update) {
  RecordUpdate whole = update;
  if (update.finished) {
    const auto stored =
        client_.get(update.pod ? kube::Ref{kube::kPodTeardowns.resource, update.pod->meta.name}
                               : kube::Ref{kube::kNodeTeardowns.resource, update.node->meta.name});
    EBB_TRY(orGone(stored));
    whole.json = stored ? stored->root().serialized()
                        : json::dump(update.pod ? kube::toObject(*update.pod) : kube::toObject(*update.node));
  }
  for (RecordSink* sink : sinks_) sink->accept(whole);
  return {};
}

}  // namespace ebb::controller
