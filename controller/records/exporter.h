// Prints each settled record as one line of JSON, and then labels it, so that no later leader prints it
// again. It also passes those records and new Warnings to the sinks. The keys are "Kind/name".
#pragma once

#include "controller/records/deletion_tracker.h"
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

  // Returns whether the record should not expire yet. One try is enough, or the records would grow without
  // limit while the output is broken. Any thread may call it.
  [[nodiscard]] bool hasYetToTry(const auto& record) const {
    return needsExport(record) && stepOf(keyFor(record), exportLabelOf(record)) == Step::None;
  }

 private:
  // The last step that is done for one version of a record. The label is set after these.
  enum class Step : uint8_t { None, PassedToSinks, Printed };

  static std::string keyFor(const PodTeardown& record);
  static std::string keyFor(const NodeTeardown& record);

  template <class Record>
  void noteChange(const kube::Change<Record>& change);
  template <class Record>
  void queueBacklog(const kube::Store<Record>& store);
  template <class Record>
  Result<> exportRecord(const kube::Kind<Record>& kind, const std::string& key, const std::string& name);

  Result<> print(json::View record);
  void passWarnings(RecordUpdate update, const TeardownStatus& status, const TeardownStatus& before);
  void passToSinks(const RecordUpdate& update);

  [[nodiscard]] Step stepOf(const std::string& key, const std::string& label) const;
  void setStep(const std::string& key, const std::string& label, Step step);
  void forget(const std::string& key);

  DeletionTracker& deletions_;
  std::vector<RecordSink*> sinks_;
  Output output_;
  std::set<std::string> backlog_;  // the keys of records that finished before this term

  mutable std::mutex mutex_;
  // Holds the label and the step of each export that has begun. It outlasts a term, because this process may
  // lose the Lease between printing a record and labelling it.
  std::map<std::string, std::pair<std::string, Step>> unlabelled_;
};

}  // namespace ebb::controller
