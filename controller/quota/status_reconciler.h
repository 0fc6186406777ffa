// Writes each quota's totals to its ElasticQuota at most once a second, and reports mistakes in it as Events.
#pragma once

#include "controller/quota/cache.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class QuotaStatusReconciler final : public Reconciler {
 public:
  static constexpr Duration kPeriod = 1s;

  QuotaStatusReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache);

  Result<Requeue> reconcile(const std::string& key) override;
  void onStartedLeading() override { due_.clear(); }

 private:
  struct Due {
    quota::QuotaPtr object;
    std::optional<quota::Report> report;
    std::vector<std::string> problems;
  };

  void findDue(quota::QuotaState& state);
  Result<Requeue> compare();

  std::shared_ptr<QuotaCache> cache_;
  std::map<std::string, Due> due_;  // by the quota's key
  std::set<quota::QuotaProblem> reported_;
  Task compare_ = addTask("compare", [this] { return compare(); });
};

}  // namespace ebb::controller
