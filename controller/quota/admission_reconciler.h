// Lets gated pods through, such that no crash, lagging watch or second leader can pass a quota's limit.
//
// A Lease does not fence, so an admission is a write to the quota, conditional on the version that it
// was decided on: a claim that names the pods. From then on they count for whoever reads that quota,
// and any leader may remove their gates. Nothing is charged in memory, so a restart loses nothing.
//
// Each claim replaces those whose pods have been seen without their gates. A controller that finds
// claims it did not write may not have seen that yet, as pods come on another watch. So it first
// probes: it writes to a pod, and waits for its watch to bring that write, and with it all before.
#pragma once

#include "controller/quota/cache.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class AdmissionReconciler final : public Reconciler {
 public:
  // Claims that a quota holds at one time.
  static constexpr size_t kBatch = 100;

  AdmissionReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache);

  Result<> reconcile(const std::string& key) override;
  void onStartedLeading() override;

 private:
  struct Batch {
    std::string name;
    quota::QuotaPtr object;          // null for a built-in quota that has none, and so no limit
    std::vector<std::string> owed;   // its claims whose pods still have their gates
    std::vector<quota::PodPtr> fit;  // never empty
  };

  struct Plan {
    std::vector<Batch> batches;
    std::vector<quota::PodPtr> admitted;  // and still gated
  };

  // The claims up to which this process is known to have seen every admission to a quota.
  struct Sync {
    std::string quotaUid;
    std::vector<std::string> claims;
    std::string spentVersion;  // written over, so the watch is about to bring a newer one
  };

  struct Probe {
    quota::PodPtr pod;  // the version written over
    std::string quota;
    Sync proves;
    bool answered = false;
  };

  static Plan planOf(quota::QuotaState& state);

  Result<> admit();
  Result<> admit(const Batch& batch, std::vector<quota::PodPtr>& admitted);
  Result<bool> belongToDefault(const std::vector<quota::PodPtr>& pods) const;
  Result<> claim(const Batch& batch);
  Result<> probe(const Batch& batch);
  void notePod(const kube::Change<Pod>& change);
  void collectProbes();
  [[nodiscard]] bool isUngating(const Pod& pod) const;
  Result<> removeGate(const std::string& uid);

  Cluster& cluster_;
  std::shared_ptr<QuotaCache> cache_;
  std::map<std::string, Sync> syncs_;                           // by quota name
  std::map<std::string, quota::PodPtr, std::less<>> ungating_;  // by UID: the version to take the gate from

  std::mutex probesMutex_;
  std::map<std::string, Probe> probes_;  // by pod UID
};

}  // namespace ebb::controller
