// Publishes an Event on each pod that waits at the quota gate, because the scheduler says nothing about a
// gated pod.
#pragma once

#include "controller/quota/cache.h"
#include "controller/quota/model/waits.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// A pod gets one Event for each reason in each of these periods. The API server deletes Events after an hour.
inline constexpr Duration kWaitEventLifetime = 50min;

// `quotaName` may be empty. A second call with the same reason creates no second Event.
Result<> publishWait(const kube::Client& client, const Pod& pod, const std::string& quotaName,
                     const quota::Wait& wait);

class QuotaWaitReconciler final : public Reconciler {
 public:
  // It publishes at most kBatch Events in each kPeriod, so most of the client's rate is left for admissions.
  static constexpr Duration kPeriod = 500ms;
  static constexpr size_t kBatch = 10;

  QuotaWaitReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache);

  void onStartedLeading() override { published_.clear(); }

 private:
  struct Due {
    quota::PodPtr pod;
    std::string quotaName;
    quota::Wait wait;
  };

  // The key is a pod's UID and a reason. The value is the number of the period of its last Event.
  using Published = std::map<std::pair<std::string, std::string>, int64_t>;

  Result<Requeue> publishDue();
  // Returns up to kBatch. `blocker` replaces each pod's own reason.
  std::vector<Due> findDue(quota::QuotaState& state, const std::optional<quota::Wait>& blocker);

  std::shared_ptr<QuotaCache> cache_;
  Published published_;
  kube::Backoff refusals_{"publishing an Event about a gated pod"};  // only for the log
  Task publishDue_ = addTask("publish", [this] { return publishDue(); });
};

}  // namespace ebb::controller
