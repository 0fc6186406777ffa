// The books, kept up to date by the watches. A standby keeps them too: only whoever saw a pod being
// forced out knows of it before its record comes.
#pragma once

#include "controller/quota/model/state.h"
#include "controller/runtime/cluster.h"
#include "controller/runtime/lease_observer.h"

namespace ebb::controller {

class QuotaCache : Immovable {
 public:
  QuotaCache(Cluster& cluster, quota::Release release);

  // Called, on any thread, with how soon the books are worth another look. Add them before the first list.
  void onChange(std::function<void(Duration)> listener) { listeners_.push_back(std::move(listener)); }

  // Runs `use` on the books as of now, alone. It must not wait for anything.
  void with(const std::function<void(quota::QuotaState&)>& use);

  // False while the kind is not served, or Koordinator's scheduler keeps the quotas.
  bool isActive();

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
