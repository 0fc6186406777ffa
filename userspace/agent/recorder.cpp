#include "agent/recorder.h"

#include "base/log.h"

namespace ebb::agent {
namespace {

// Most records are in the API after this time, so they never need an fsync.
constexpr Duration kSyncAfter = 250ms;

// The BPF map does not store hooks and CNI plugins, so after one of these events the journal must.
bool looksLikeStop(const Observation& observation) {
  const auto* event = std::get_if<KernelEvent>(&observation);
  if (event == nullptr) return false;
  return event->isOfPlugin() || (event->kind == EventKind::Exit && event->role == Role::Init);
}

InspectionKind inspectionKindOf(const diagnosis::Review& review) {
  if (review.urgent) return InspectionKind::Urgent;
  return review.onlyProbe ? InspectionKind::Probe : InspectionKind::Routine;
}

}  // namespace

Recorder::Recorder(Storage& storage, Outbox& outbox, const diagnosis::Thresholds& thresholds,
                   std::optional<Capture> capture, RecorderOptions options)
    : storage_(storage),
      outbox_(outbox),
      mapsArePinned_(options.mapsArePinned),
      capture_(std::move(capture)),
      tracker_(thresholds, options.followsRestarts) {
  for (Observation& observation : storage.observations()) {
    if (capture_) capture_->write(observation);
    tracker_.observe(std::move(observation));
  }
}

// The next agent finds each cgroup's life, and its main process's signals and exit, in the pinned map.
bool Recorder::isInMap(const KernelEvent& event) const {
  using enum EventKind;
  if (!mapsArePinned_) return false;
  return isOneOf(event.kind, {Created, Populated, Emptied, Removed, Released}) ||
         (isOneOf(event.kind, {Signal, Kill, Exit}) && event.role == Role::Init);
}

// The next agent also reads the Pod again, which shows all but the times of its deletion and its removal.
bool Recorder::needsJournal(const Observation& observation, const diagnosis::Timeline& open) const {
  if (const auto* view = std::get_if<PodSeen>(&observation))
    return view->gone || view->nodeGone || !diagnosis::isDeleting(open.views.back());
  const auto* event = std::get_if<KernelEvent>(&observation);
  return event != nullptr && !isInMap(*event) && open.events.size() < diagnosis::kMaxEvents;
}

// For a running pod the journal holds only the Pod. Events are added once a teardown is open, or once they
// suggest one that the API has not reported.
void Recorder::observe(Observation observation) {
  const std::string uid = podUidOf(observation);
  const bool wasOpen = tracker_.open().contains(uid);
  const bool isView = std::holds_alternative<PodSeen>(observation);
  const bool stops = looksLikeStop(observation);
  if (wasOpen && needsJournal(observation, *tracker_.timeline(uid))) storage_.append(observation);
  if (!capture_) {
    tracker_.observe(std::move(observation));
  } else if (tracker_.observe(observation)) {
    capture_->write(observation);
  }
  const bool withdrawn = wasOpen && !tracker_.open().contains(uid);
  if (withdrawn) {
    metrics_.withdraw(uid);
    // A static pod's record is named after its mirror Pod.
    outbox_.noteWithdrawn(tracker_.timeline(uid)->views.back().pod.meta.uid);
  }
  if (!withdrawn && (wasOpen || (!isView && !stops))) return;
  rewriteJournal(uid, stops || tracker_.open().contains(uid) ? Journal::NotInMap : Journal::Pod);
}

void Recorder::journalOpenTeardowns() {
  for (const std::string& uid : tracker_.open()) rewriteJournal(uid, Journal::Everything);
}

void Recorder::rewriteJournal(const std::string& podUid, Journal extent) {
  storage_.forget(podUid);
  const diagnosis::Timeline* timeline = tracker_.timeline(podUid);
  if (timeline == nullptr || timeline->views.empty()) return;
  const auto append = [this](const auto& observations) {
    for (const auto& observation : observations) storage_.append(observation);
  };
  append(timeline->views);
  if (extent == Journal::Pod) return;
  for (const KernelEvent& event : timeline->events) {
    if (extent == Journal::Everything || !isInMap(event)) storage_.append(event);
  }
  append(timeline->occupancy);
  append(timeline->inspections);
}

std::map<std::string, InspectionKind> Recorder::review(const std::vector<std::string>& podUids,
                                                       BootTime now) {
  std::map<std::string, InspectionKind> overdue;
  for (const std::string& uid : podUids) {
    const diagnosis::Review review = tracker_.review(uid, now);
    if (review.inspect) overdue[uid] = inspectionKindOf(review);
    for (const ContainerRestart& restart : review.restarts) {
      const RecordUpdate update{.restart = std::make_shared<const ContainerRestart>(restart),
                                .finished = restart.status.complete()};
      for (RecordSink* sink : sinks_) sink->accept(update);
    }
    if (review.record) {
      const PodTeardown& record = *review.record;
      const RecordUpdate update{.pod = std::make_shared<const PodTeardown>(record),
                                .json = kube::toJsonText(record),
                                .finished = review.closed,
                                .replacesEarlier = review.wasWritten,
                                .corrects = review.corrects,
                                .newHarms = review.newHarms};
      for (RecordSink* sink : sinks_) sink->accept(update);
      unsynced_.emplace_back(now + kSyncAfter, kube::nameFor(record));
      log::debug("pod {}: {} after {}, {}", record.spec.pod.key(), nameOf(record.status.state),
                 formatMillis(record.status.durationMs),
                 record.status.causes.empty() ? "no cause" : nameOf(record.status.causes.front().code));
    }
    // Inspections arrive every second, so they are stored only when a record that may depend on them changes.
    if (review.closed || (review.record && !tracker_.timeline(uid)->inspections.empty()))
      rewriteJournal(uid, Journal::NotInMap);
  }
  return overdue;
}

void Recorder::commit(BootTime now) {
  storage_.commit();
  if (capture_) capture_->flush();
  while (!unsynced_.empty() && !outbox_.holds(unsynced_.front().second)) unsynced_.pop_front();
  if (unsynced_.empty() || now < unsynced_.front().first) return;
  unsynced_.clear();
  storage_.sync();
}

BootTime Recorder::nextDue() const {
  const BootTime syncAt = unsynced_.empty() ? BootTime::max() : unsynced_.front().first;
  return std::min(tracker_.nextDue().value_or(syncAt), syncAt);
}

void Recorder::repairStorage() {
  if (!storage_.behind()) return;
  outbox_.restore(storage_.startOver(), tracker_.open());
  for (const std::string& uid : tracker_.known())
    rewriteJournal(uid, tracker_.open().contains(uid) ? Journal::NotInMap : Journal::Pod);
  storage_.sync();
}

}  // namespace ebb::agent
