// Removes old records.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

struct Retention {
  Duration age = 7 * 24h;
  uint32_t count = 10'000;
};

struct Expired {
  std::vector<size_t> now;  // indexes of the records to remove
  std::optional<Duration> next;
};

// Those past their age, and then as many as are over the count: healthy before not, old before new.
// An open one never expires.
Expired expired(const std::vector<const TeardownStatus*>& records, const Retention& retention, WallTime now);

class ExpiryReconciler final : public Reconciler {
 public:
  ExpiryReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker, Retention retention);

  Result<> reconcile(const std::string& plural) override;

 private:
  template <class Record>
  Result<> expire(const kube::Store<Record>& store, const kube::Resource& resource);

  Cluster& cluster_;
  std::shared_ptr<DeletionTracker> deletions_;
  Retention retention_;
};

}  // namespace ebb::controller
