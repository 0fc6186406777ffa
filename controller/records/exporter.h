// Prints each settled record as one line of JSON and passes it to the sinks. When all are done, it labels the
// record or moves the checkpoint, so that no later leader exports it again. It also passes new Warnings to
// the sinks. The keys are "Kind/name".
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/records/export_checkpoint.h"
#include "controller/records/export_label.h"
#include "controller/runtime/reconciler.h"
#include "ebb/api/record_sink.h"

namespace ebb::controller {

// Export and expiry each have a rate limit of their own, so that neither waits for the other.
inline constexpr int kRecordsPerSecond = 250;

class RecordExporter final : public Reconciler {
 public:
  using Output = std::function<Result<>(std::string_view line)>;

  RecordExporter(Cluster& cluster, DeletionTracker& deletions, std::vector<RecordSink*> sinks, Output output);

  Result<Requeue> reconcile(const std::string& key) override;
  void onStartedLeading() override;
  void onStoppedLeading() override;

  // Returns whether the record should not expire yet. One try to print it is enough, or the records would
  // grow without limit while the output is broken. Any thread may call it.
  [[nodiscard]] bool hasYetToTry(const auto& record) const {
    const auto begun = exportOf(keyFor(record), exportLabelOf(record));
    return awaitsExport(record) && (!begun || !begun->inFlight.expired());
  }

 private:
  // Describes one version of a record that has been passed to the sinks, and is not labelled yet.
  struct Export {
    kube::Ref ref;
    std::string version;  // see exportLabelOf
    StringMap missingLabels;
    std::weak_ptr<const void> inFlight;
    bool printed = false;
    bool routine = false;
  };

  [[nodiscard]] bool counts(const auto& record) const { return cluster_.counts(record); }
  [[nodiscard]] static bool counts(const NodeTeardown& /*record*/) { return true; }

  [[nodiscard]] bool awaitsExport(const auto& record) const { return needsExport(record) && counts(record); }
  [[nodiscard]] bool awaitsExport(const PodTeardown& record) const {
    return needsExport(record) && counts(record) && !checkpoint_.contains(record);
  }

  static std::string keyFor(const PodTeardown& record);
  static std::string keyFor(const NodeTeardown& record);
  static std::string keyFor(const ContainerRestart& record);

  template <class Record>
  void noteChange(const kube::Change<Record>& change);
  template <class Record>
  void queueBacklog(const kube::Store<Record>& store);
  template <class Record>
  Result<> exportRecord(const kube::Kind<Record>& kind, const std::string& key, const std::string& name);

  void keepIfRoutine(const kube::Change<PodTeardown>& change);
  Result<json::Document> read(const std::string& key, const kube::Ref& ref) const;
  Result<> print(json::View record);
  template <class Status>
  void passWarnings(RecordUpdate update, const Status& status, const Status& before);
  void passToSinks(const RecordUpdate& update);

  Result<> label(const std::string& key, const Export& done);
  Result<Requeue> queueSent();

  [[nodiscard]] std::optional<Export> exportOf(const std::string& key, const std::string& version) const;
  [[nodiscard]] std::map<std::string, Export> printedExports() const;
  void remember(const std::string& key, const Export& begun);
  void forget(const std::string& key);

  DeletionTracker& deletions_;
  std::vector<RecordSink*> sinks_;
  Output output_;
  Task queueSent_ = addTask("sent", [this] { return queueSent(); });
  ExportCheckpoint checkpoint_{cluster_};
  Task writeCheckpoint_ = addTask("checkpoint", [this]() -> Result<Requeue> {
    EBB_TRY(checkpoint_.write(client_));
    return {};
  });
  std::set<std::string> backlog_;  // the keys of records that finished before this term

  mutable std::mutex mutex_;
  // This outlasts a term, because this process may lose the Lease between printing a record and labelling it.
  std::map<std::string, Export> unlabelled_;
  std::map<std::string, std::string, std::less<>> delivered_;  // the routine records that wait, as JSON
};

}  // namespace ebb::controller
