// Writes each quota's totals back to its object, at most once a second, and says what is wrong with it.
#pragma once

#include "controller/quota/cache.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class QuotaReporter final : public Job {
 public:
  static constexpr Duration kPeriod = 1s;

  QuotaReporter(Cluster& cluster, std::shared_ptr<QuotaAccounts> accounts);

  Result<> reconcile(const std::string& key) override;
  void beginTerm() override;

 private:
  struct Due {
    quota::QuotaPtr object;
    std::optional<quota::Report> report;
    std::vector<std::string> complaints;
  };

  void survey(quota::Books& books);
  Result<> write(const std::string& key, Due& due);

  Cluster& cluster_;
  std::shared_ptr<QuotaAccounts> accounts_;
  std::map<std::string, Due> due_;  // by the quota's key
  std::set<quota::Complaint> complained_;
};

}  // namespace ebb::controller
