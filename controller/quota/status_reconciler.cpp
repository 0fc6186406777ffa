#include "controller/quota/status_reconciler.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "kube/events.h"

namespace ebb::controller {
namespace {

// Any other key is a quota's, and has a slash.
constexpr const char* kSurveyKey = "survey";

}  // namespace

QuotaStatusReconciler::QuotaStatusReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache)
    : Reconciler("quota-status", cluster.clock()), cluster_(cluster), cache_(std::move(cache)) {
  cache_->onChange([this](Duration delay) { queue().add(kSurveyKey, std::max(delay, kPeriod)); });
}

void QuotaStatusReconciler::onStartedLeading() {
  due_.clear();
  queue().add(kSurveyKey);
}

Result<> QuotaStatusReconciler::reconcile(const std::string& key) {
  if (!cache_->isActive()) {
    due_.clear();
  } else if (key == kSurveyKey) {
    cache_->with([this](quota::QuotaState& state) { findDue(state); });
  } else if (const auto due = due_.find(key); due != due_.end()) {
    EBB_TRY(write(key, due->second));
    due_.erase(due);
  }
  return {};
}

void QuotaStatusReconciler::findDue(quota::QuotaState& state) {
  const auto earlier = std::exchange(due_, {});
  const quota::Tree& tree = state.totals().tree();
  for (const auto& [name, usage] : state.usages()) {
    const std::string& key = tree.at(name).key;
    if (const auto object = state.quota(key); object && object->report != usage.report)
      due_[key] = {object, usage.report};
  }
  std::set<quota::QuotaProblem> current;
  for (const quota::QuotaProblem& problem : tree.problems()) {
    if (reported_.contains(problem)) {
      current.insert(problem);
    } else {
      due_[problem.key].object = state.quota(problem.key);
      due_[problem.key].problems.push_back(problem.message);
    }
  }
  reported_ = std::move(current);
  // One that was due before is in the queue, perhaps backing off.
  for (const auto& [key, due] : due_) {
    if (!earlier.contains(key)) queue().add(key);
  }
}

Result<> QuotaStatusReconciler::write(const std::string& key, Due& due) {
  const quota::ElasticQuota& object = *due.object;
  if (due.report) {
    const auto written =
        cluster_.client.mergePatch(quota::refTo(object), quota::reportPatch(object, *due.report));
    // The newer version brings another survey.
    if (!written.failedWith(Fault::Conflict)) EBB_TRY(orGone(written));
    due.report.reset();
  }
  for (const std::string& message : due.problems) {
    EBB_TRY(kube::publish(cluster_.client, {.regarding = quota::refTo(object),
                                            .uid = object.meta.uid,
                                            .reason = "InvalidQuota",
                                            .action = "Account",
                                            .note = message,
                                            .occasion = message}));
    log::warn("quota {}: {}", key, message);
    reported_.insert({key, message});
  }
  return {};
}

}  // namespace ebb::controller
