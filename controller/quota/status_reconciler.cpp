#include "controller/quota/status_reconciler.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "kube/events.h"

namespace ebb::controller {
namespace {

// Any other key is a quota's, and has a slash.
constexpr const char* kSurveyKey = "survey";

}  // namespace

QuotaReporter::QuotaReporter(Cluster& cluster, std::shared_ptr<QuotaAccounts> accounts)
    : Job("quota-status", cluster.clock()), cluster_(cluster), accounts_(std::move(accounts)) {
  accounts_->onChange([this](Duration delay) { queue().add(kSurveyKey, std::max(delay, kPeriod)); });
}

void QuotaReporter::beginTerm() {
  due_.clear();
  queue().add(kSurveyKey);
}

Result<> QuotaReporter::reconcile(const std::string& key) {
  if (!accounts_->inCharge()) {
    due_.clear();
  } else if (key == kSurveyKey) {
    accounts_->with([this](quota::Books& books) { survey(books); });
  } else if (const auto due = due_.find(key); due != due_.end()) {
    EBB_TRY(write(key, due->second));
    due_.erase(due);
  }
  return {};
}

void QuotaReporter::survey(quota::Books& books) {
  const auto earlier = std::exchange(due_, {});
  const quota::Tree& tree = books.ledger().tree();
  for (const auto& [name, balance] : books.balances()) {
    const std::string& key = tree.at(name).key;
    if (const auto object = books.quota(key); object && object->report != balance.report)
      due_[key] = {object, balance.report};
  }
  std::set<quota::Complaint> standing;
  for (const quota::Complaint& complaint : tree.complaints()) {
    if (complained_.contains(complaint)) {
      standing.insert(complaint);
    } else {
      due_[complaint.key].object = books.quota(complaint.key);
      due_[complaint.key].complaints.push_back(complaint.message);
    }
  }
  complained_ = std::move(standing);
  // One that was due before is in the queue, perhaps backing off.
  for (const auto& [key, due] : due_) {
    if (!earlier.contains(key)) queue().add(key);
  }
}

Result<> QuotaReporter::write(const std::string& key, Due& due) {
  const quota::ElasticQuota& object = *due.object;
  if (due.report) {
    const auto written =
        cluster_.client.mergePatch(quota::refTo(object), quota::reportPatch(object, *due.report));
    // The newer version brings another survey.
    if (!written.failedWith(Fault::Conflict)) EBB_TRY(orGone(written));
    due.report.reset();
  }
  for (const std::string& message : due.complaints) {
    EBB_TRY(kube::publish(cluster_.client, {.regarding = quota::refTo(object),
                                            .uid = object.meta.uid,
                                            .reason = "InvalidQuota",
                                            .action = "Account",
                                            .note = message,
                                            .occasion = message}));
    log::warn("quota {}: {}", key, message);
    complained_.insert({key, message});
  }
  return {};
}

}  // namespace ebb::controller
