// The QuotaState that the watches keep up to date. A standby keeps it too, because only a process that saw a
// forced delete knows about it before the pod's record arrives.
#pragma once

#include "controller/quota/model/state.h"
#include "controller/runtime/cluster.h"
#include "controller/runtime/lease_observer.h"

namespace ebb::controller {

class QuotaCache : Immovable {
 public:
  QuotaCache(Cluster& cluster, quota::Release release);

  // A listener is told how soon to read the state again, on any thread. Add listeners before the first list.
  void onChange(std::function<void(Duration)> listener) { listeners_.push_back(std::move(listener)); }

  // Runs `use` on the current state, under the lock. `use` must not block.
  void with(const std::function<void(quota::QuotaState&)>& use);

  // Returns false while the kind is not served, or while Koordinator's scheduler manages the quotas.
  bool isActive();
  [[nodiscard]] bool isStandingDown() const { return scheduler_.activeFor() > Duration::zero(); }

  kube::Store<quota::ElasticQuota> quotas{quota::kElasticQuotas.parse};

 private:
  void wake(Duration delay) const;

  LeaseObserver scheduler_;
  std::vector<std::function<void(Duration)>> listeners_;
  std::atomic<bool> standingDown_ = false;
  std::mutex mutex_;
  quota::QuotaState state_;
};

}  // namespace ebb::controller
