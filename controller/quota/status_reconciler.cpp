#include "controller/quota/status_reconciler.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "kube/events.h"

namespace ebb::controller {

QuotaStatusReconciler::QuotaStatusReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache)
    : Reconciler("quota-status", cluster), cache_(std::move(cache)) {
  cache_->onChange([this](Duration delay) { compare_(std::max(delay, kPeriod)); });
}

Result<Requeue> QuotaStatusReconciler::compare() {
  if (cache_->isActive()) {
    cache_->with([this](quota::QuotaState& state) { findDue(state); });
  } else {
    due_.clear();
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
  // A quota that was due before is still in the queue, and adding it would cut its backoff short.
  for (const auto& [key, due] : due_) {
    if (!earlier.contains(key)) queue_.add(key);
  }
}

Result<Requeue> QuotaStatusReconciler::reconcile(const std::string& key) {
  if (!cache_->isActive()) due_.clear();
  if (!due_.contains(key)) return {};
  Due& due = due_.at(key);
  const quota::ElasticQuota& object = *due.object;
  if (due.report) {
    const auto written = client_.mergePatch(quota::refTo(object), quota::reportPatch(object, *due.report));
    // After a conflict, the newer version starts another comparison.
    if (!written.failedWith(Fault::Conflict)) EBB_TRY(orGone(written));
    due.report.reset();
  }
  for (const std::string& message : due.problems) {
    EBB_TRY(kube::publish(client_, {.regarding = quota::refTo(object),
                                    .uid = object.meta.uid,
                                    .reason = "InvalidQuota",
                                    .action = "Account",
                                    .note = message,
                                    .occasion = message}));
    log::warn("quota {}: {}", key, message);
    reported_.insert({key, message});
  }
  due_.erase(key);
  return {};
}

}  // namespace ebb::controller
