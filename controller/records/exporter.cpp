#include "controller/records/exporter.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"
#include "diagnosis/workload/outage.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kExportErrors{"ebb_export_errors_total",
                                        "Failed writes of a record to standard output. They are retried."};

// A stop waits for the label of a record that was printed, but only this long.
constexpr Duration kLabelTimeout = 3s;
constexpr Duration kSinkPollPeriod = 250ms;
// A leader that crashes leaves the lines of this time to be printed again.
constexpr Duration kCheckpointPeriod = 10s;
// A backlog uses only a part of the rate limit, so that new records do not wait behind it.
constexpr Duration kBacklogInterval = 20ms;
// The last leader may have stopped before it sent the Events of a record that it had labelled.
constexpr Duration kRepeatEventsFor = 10min;

template <class Finding>
std::vector<Finding> newWarnings(const std::vector<Finding>& findings, const std::vector<Finding>& before) {
  std::vector<Finding> warnings;
  std::ranges::copy_if(findings, std::back_inserter(warnings), [&](const Finding& finding) {
    const auto isSame = [&](const Finding& known) { return known.code == finding.code && known.warns(); };
    return finding.warns() && std::ranges::none_of(before, isSame);
  });
  return warnings;
}

// A pod's harms are counts, which grow until its record has settled.
bool hasFinalHarms(const PodTeardown::Status& status) {
  return status.complete() && !status.awaitsClients() && !diagnosis::awaitsReplica(status);
}
bool hasFinalHarms(const NodeTeardown::Status& /*status*/) { return true; }

// A stored record that lacks these gets them with its kExportedLabel, so that `ebb` can select it.
StringMap missingLabelsOf(const PodTeardown& record) {
  return record.meta.labels.find(kNamespaceLabel) ? StringMap() : kube::workloadLabelsOf(record.spec);
}

StringMap missingLabelsOf(const auto& /*record*/) { return {}; }

// The end of the term must not cancel a label, or the next leader would print the record again.
kube::Client beyondTerm(const kube::Client& client) {
  return client.until({}).withTimeoutNoRetry(kLabelTimeout);
}

RecordUpdate updateOf(std::shared_ptr<const PodTeardown> record) { return {.pod = std::move(record)}; }
RecordUpdate updateOf(std::shared_ptr<const NodeTeardown> record) { return {.node = std::move(record)}; }
RecordUpdate updateOf(std::shared_ptr<const ContainerRestart> record) {
  return {.restart = std::move(record)};
}

}  // namespace

RecordExporter::RecordExporter(Cluster& cluster, DeletionTracker& deletions, std::vector<RecordSink*> sinks,
                               Output output)
    : Reconciler("announce", cluster),
      deletions_(deletions),
      sinks_(std::move(sinks)),
      output_(std::move(output)) {
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    keepIfRoutine(change);
    noteChange(change);
    if (change.before && change.before->meta.labels.find(kExportedThroughLabel))
      writeCheckpoint_(kCheckpointPeriod);
  });
  deletions.nodeTeardowns.onChange([this](const auto& change) { noteChange(change); });
  cluster.restarts.onChange([this](const auto& change) { noteChange(change); });
  metrics::count(kExportErrors, {}, 0);
}

std::string RecordExporter::keyFor(const PodTeardown& record) {
  return keyOf(kube::kPodTeardowns.resource.kind, record.meta.name);
}

std::string RecordExporter::keyFor(const NodeTeardown& record) {
  return keyOf(kube::kNodeTeardowns.resource.kind, record.meta.name);
}

std::string RecordExporter::keyFor(const ContainerRestart& record) {
  return keyOf(kube::kRestarts.resource.kind, record.meta.name);
}

void RecordExporter::onStartedLeading() {
  client_ = client_.withOwnRateLimit(kRecordsPerSecond);
  backlog_.clear();
  checkpoint_.startTerm();
  queueBacklog(deletions_.nodeTeardowns);
  queueBacklog(cluster_.podTeardowns);
  queueBacklog(cluster_.restarts);
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, progress] : unlabelled_) queue_.add(key);
}

template <class Record>
void RecordExporter::queueBacklog(const kube::Store<Record>& store) {
  auto records = store.all();
  std::ranges::sort(records, std::greater{}, [](const auto& record) { return record->status.endedAt(); });
  for (const auto& record : records) {
    if (!counts(*record)) continue;
    if (awaitsExport(*record)) {
      queue_.add(keyFor(*record), std::ssize(backlog_) * kBacklogInterval);
      backlog_.insert(keyFor(*record));
    } else if (!diagnosis::isSettled(*record) ||
               record->status.endedAt() > after(clock().wall(), -kRepeatEventsFor)) {
      RecordUpdate update = updateOf(record);
      update.repeated = true;
      passWarnings(std::move(update), record->status, {});
    }
  }
}

template <class Record>
void RecordExporter::noteChange(const kube::Change<Record>& change) {
  if (!change.after || !queue_.enabled() || !counts(*change.after)) return;
  const Record& record = *change.after;
  static const Record kNone;
  // The sinks have not had a version that did not count.
  const Record& before = change.before && counts(*change.before) ? *change.before : kNone;
  RecordUpdate update = updateOf(change.after);
  if constexpr (std::is_same_v<Record, ContainerRestart>)
    update.newRestarts = std::max<int64_t>(record.status.count, 0) -
                         (change.before ? std::max<int64_t>(before.status.count, 0) : 0);
  passWarnings(std::move(update), record.status, before.status);
  if (awaitsExport(record)) queue_.add(keyFor(record));
}

void RecordExporter::keepIfRoutine(const kube::Change<PodTeardown>& change) {
  const bool waits =
      queue_.enabled() && change.sent && isRoutine(*change.after) && awaitsExport(*change.after);
  const std::string key = keyFor(change.latest());
  const std::scoped_lock lock(mutex_);
  delivered_.erase(key);
  if (waits) delivered_[key] = change.sent.serialized();
}

// The store may not have the last leader's label yet, and it keeps only the fields that this release knows.
Result<json::Document> RecordExporter::read(const std::string& key, const kube::Ref& ref) const {
  std::unique_lock lock(mutex_);
  const std::string delivered = valueOf(delivered_, key);
  lock.unlock();
  return delivered.empty() ? client_.get(ref) : json::Document::of(delivered);
}

Result<Requeue> RecordExporter::reconcile(const std::string& key) {
  const std::string name = key.substr(key.find('/') + 1);
  const auto exportIfOf = [&](const auto& kind) {
    return key.starts_with(kind.resource.kind) ? exportRecord(kind, key, name) : Result<>();
  };
  EBB_TRY(exportIfOf(kube::kPodTeardowns));
  EBB_TRY(exportIfOf(kube::kNodeTeardowns));
  EBB_TRY(exportIfOf(kube::kRestarts));
  backlog_.erase(key);
  return {};
}

template <class Record>
Result<> RecordExporter::exportRecord(const kube::Kind<Record>& kind, const std::string& key,
                                      const std::string& name) {
  const kube::Ref ref{kind.resource, name};
  const auto stored = read(key, ref);
  EBB_TRY(orGone(stored));
  const auto record = stored ? std::make_shared<const Record>(kind.parse(stored->root())) : nullptr;
  const bool routine = record && isRoutine(*record);
  if (routine) EBB_TRY(checkpoint_.catchUp(client_));
  if (!record || !awaitsExport(*record)) {
    forget(key);
    return {};
  }

  const std::string version = exportLabelOf(*record);
  std::optional<Export> begun = exportOf(key, version);
  if (!begun) {
    if (backlog_.contains(key)) passWarnings(updateOf(record), record->status, {});
    RecordUpdate update = updateOf(record);
    update.finished = true;
    update.repeated = record->meta.labels[kPrintedLabel] == version;
    update.inFlight = std::make_shared<bool>();
    passToSinks(update);
    begun = {ref, version, missingLabelsOf(*record), update.inFlight, update.repeated, routine};
    remember(key, *begun);
  }
  if (!std::exchange(begun->printed, true)) {
    EBB_TRY(print(stored->root()));
    remember(key, *begun);
  }
  if (begun->inFlight.expired()) return label(key, *begun);
  queueSent_(kSinkPollPeriod);
  return {};
}

// The label names a version, so it is true even if the record has changed meanwhile.
Result<> RecordExporter::label(const std::string& key, const Export& done) {
  const bool isSent = done.inFlight.expired();
  if (isSent && done.routine) {
    checkpoint_.add(done.ref.name, done.version);
    writeCheckpoint_(kCheckpointPeriod);
    forget(key);
    return {};
  }
  StringMap labels = done.missingLabels;
  labels[isSent ? kExportedLabel : kPrintedLabel] = done.version;
  EBB_TRY(orGone(beyondTerm(cluster_.client).mergePatch(done.ref, {{"metadata", {{"labels", labels}}}})));
  if (isSent) forget(key);
  return {};
}

Result<Requeue> RecordExporter::queueSent() {
  Requeue requeue;
  for (const auto& [key, printed] : printedExports()) {
    if (printed.inFlight.expired()) {
      queue_.add(key);
    } else {
      requeue.within(kSinkPollPeriod);
    }
  }
  return requeue;
}

void RecordExporter::onStoppedLeading() {
  const BootTime deadline = clock().now() + 2 * kLabelTimeout;
  for (const auto& [key, printed] : printedExports()) {
    if (clock().now() > deadline || !label(key, printed)) break;
  }
  if (const Result<> written = checkpoint_.write(beyondTerm(cluster_.client)); !written)
    log::warn("the next leader may print some records again: {}", written.error().message);
}

Result<> RecordExporter::print(json::View record) {
  Json object = record.toJson();
  object["metadata"] = {{"name", record["metadata"]["name"].text()}};
  Result<> written = output_(json::dump(object) + "\n");
  if (!written) metrics::count(kExportErrors);
  return written;
}

template <class Status>
void RecordExporter::passWarnings(RecordUpdate update, const Status& status, const Status& before) {
  update.newCauses = newWarnings(status.causes, before.causes);
  if (hasFinalHarms(status))
    update.newHarms = newWarnings(status.harms, hasFinalHarms(before) ? before.harms : std::vector<Harm>());
  if (!update.newCauses.empty() || !update.newHarms.empty() || update.newRestarts > 0) passToSinks(update);
}

void RecordExporter::passToSinks(const RecordUpdate& update) {
  for (RecordSink* sink : sinks_) sink->accept(update);
}

std::optional<RecordExporter::Export> RecordExporter::exportOf(const std::string& key,
                                                               const std::string& version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = unlabelled_.find(key);
  if (found == unlabelled_.end() || found->second.version != version) return std::nullopt;
  return found->second;
}

std::map<std::string, RecordExporter::Export> RecordExporter::printedExports() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Export> printed = unlabelled_;
  std::erase_if(printed, [](const auto& entry) { return !entry.second.printed; });
  return printed;
}

void RecordExporter::remember(const std::string& key, const Export& begun) {
  const std::scoped_lock lock(mutex_);
  unlabelled_.insert_or_assign(key, begun);
}

void RecordExporter::forget(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  unlabelled_.erase(key);
  delivered_.erase(key);
}

}  // namespace ebb::controller
