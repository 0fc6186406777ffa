// Deletes old records, as --keep-for and --keep-records say.
#pragma once

#include "controller/records/exporter.h"
#include "controller/records/history_reconciler.h"

namespace ebb::controller {

struct Retention {
  Duration age = 7 * 24h;
  uint32_t count = 10'000;
};

struct Expired {
  std::vector<size_t> now;  // indexes of the records to remove
  std::optional<Duration> next;
};

// Selects the records that are too old, and then as many as exceed the count. Records without a Warning are
// selected first, and old ones before new ones. An open record never expires.
Expired expired(const std::vector<const TeardownStatus*>& records, const Retention& retention, WallTime now);

class ExpiryReconciler final : public Reconciler {
 public:
  ExpiryReconciler(Cluster& cluster, DeletionTracker& deletions, const RecordExporter& exporter,
                   const HistoryReconciler& histories, Retention retention);

  void onStartedLeading() override;

 private:
  template <class Record>
  void watch(kube::Store<Record>& store, const kube::Resource& resource);
  template <class Record>
  Result<Requeue> expire(const kube::Store<Record>& store, const kube::Resource& resource);
  Result<Duration> expireOpen(const ContainerRestart& record);

  const RecordExporter& exporter_;
  const HistoryReconciler& histories_;
  Retention retention_;
};

}  // namespace ebb::controller
