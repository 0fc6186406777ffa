// Admits gated pods so that no crash, slow watch or second leader can exceed a quota. The keys are pod UIDs.
//
// A Lease does not stop an old leader from writing. So an admission is first written to the ElasticQuota as a
// claim that names the pods, on condition that the quota has not changed. The pods then count for everyone
// who reads that quota, and any leader may remove their gates. A restart loses nothing, because nothing is
// counted only in memory.
//
// A new claim drops the pods that have been seen without their gates. A controller that finds another's claim
// may not have seen those pods yet, because pods arrive on a separate watch. So it first sends a probe: it
// writes to a pod, and waits until its watch delivers that write and therefore all earlier ones.
#pragma once

#include "controller/quota/cache.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class AdmissionReconciler final : public Reconciler {
 public:
  // A quota holds at most this many claims at a time.
  static constexpr size_t kBatch = 100;

  AdmissionReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache);

  Result<Requeue> reconcile(const std::string& uid) override;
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

  // This process has seen every admission to the quota up to these claims.
  struct Sync {
    std::string quotaUid;
    std::vector<std::string> claims;
    std::string spentVersion;  // this version was replaced, so the watch will deliver a newer one
  };

  struct Probe {
    quota::PodPtr pod;  // the version that the probe replaced
    std::string quota;
    Sync proves;
    bool answered = false;
  };

  static Plan planOf(quota::QuotaState& state);

  Result<Requeue> admit();
  Result<> admit(const Batch& batch, std::vector<quota::PodPtr>& admitted);
  Result<bool> belongToDefault(const std::vector<quota::PodPtr>& pods) const;
  Result<> claim(const Batch& batch);
  Result<> probe(const Batch& batch);
  void reportRefusal(const Pod& pod, const Error& error) const;
  void notePod(const kube::Change<Pod>& change);
  void collectProbes();
  [[nodiscard]] bool isUngating(const Pod& pod) const;

  std::shared_ptr<QuotaCache> cache_;
  std::map<std::string, Sync> syncs_;                           // by quota name
  std::map<std::string, quota::PodPtr, std::less<>> ungating_;  // by UID: the version to take the gate from

  std::mutex probesMutex_;
  std::map<std::string, Probe> probes_;  // by pod UID

  Task admit_ = addTask("admit", [this] { return admit(); });
};

}  // namespace ebb::controller
