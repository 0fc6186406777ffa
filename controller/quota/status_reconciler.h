// Writes each quota's totals back to its object, at most once a second, and says what is wrong with it.
#pragma once

#include "controller/quota/cache.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class QuotaStatusReconciler final : public Reconciler {
 public:
  static constexpr Duration kPeriod = 1s;

  QuotaStatusReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache);

  Result<> reconcile(const std::string& key) override;
  void onStartedLeading() override;

 private:
  struct Due {
    quota::QuotaPtr object;
    std::optional<quota::Report> report;
    std::vector<std::string> problems;
  };

  void findDue(quota::QuotaState& state);
  Result<> write(const std::string& key, Due& due);

  Cluster& cluster_;
  std::shared_ptr<QuotaCache> cache_;
  std::map<std::string, Due> due_;  // by the quota's key
  std::set<quota::QuotaProblem> reported_;
};

}  // namespace ebb::controller
