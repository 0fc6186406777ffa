#include "controller/quota/wait_reconciler.h"

#include <algorithm>

#include "kube/events.h"

namespace ebb::controller {
namespace {

// The periods start when the pod is created, so that every leader numbers them alike.
int64_t eventPeriodOf(const Pod& pod, WallTime now) {
  return (now - pod.meta.createdAt.value_or(WallTime())) / kWaitEventLifetime;
}

std::string noteOf(const Pod& pod, const std::string& quotaName, const quota::Wait& wait) {
  // An Event's note is cut at 1024 bytes, and the command at its end can take 370.
  constexpr size_t kMaxExplanation = 650;
  std::string why = quotaName.empty() ? fmt::format("The pod waits at the gate {}.", quota::kGate)
                                      : fmt::format("The pod waits for quota {}.", quotaName);
  why += " " + wait.detail;
  for (const quota::Shortfall& each : wait.shortfalls) why += fmt::format(" ({})", quota::describe(each));
  return fmt::format("{} For details, run `ebb explain pod/{} -n {}`.", truncated(why, kMaxExplanation),
                     pod.meta.name, pod.meta.ns);
}

}  // namespace

Result<> publishWait(const kube::Client& client, const Pod& pod, const std::string& quotaName,
                     const quota::Wait& wait) {
  return kube::publish(
      client, {.regarding = {kube::kPods.resource, pod.meta.name, pod.meta.ns},
               .uid = pod.meta.uid,
               .reason = "WaitingForQuota",
               .action = "Admit",
               .note = noteOf(pod, quotaName, wait),
               .occasion = fmt::format("{} {}", wait.reason, eventPeriodOf(pod, client.clock().wall()))});
}

QuotaWaitReconciler::QuotaWaitReconciler(Cluster& cluster, std::shared_ptr<QuotaCache> cache)
    : Reconciler("quota-events", cluster), cache_(std::move(cache)) {
  cache_->onChange([this](Duration delay) { publishDue_(std::max(delay, kPeriod)); });
}

Result<Requeue> QuotaWaitReconciler::publishDue() {
  std::optional<quota::Wait> blocker;
  if (!cache_->isActive()) {
    if (cache_->isStandingDown()) {
      blocker = quota::standingDown();
    } else if (cache_->quotas.unserved()) {
      blocker = {"NoDefinition", "The ElasticQuota CRD is not installed, so ebb-controller admits no pods."};
    } else {
      return {};
    }
  }
  std::vector<Due> due;
  cache_->with([&](quota::QuotaState& state) { due = findDue(state, blocker); });
  for (const auto& [pod, quotaName, wait] : due) {
    const int64_t period = eventPeriodOf(*pod, clock().wall());
    const Result<> published = publishWait(client_, *pod, quotaName, wait);
    if (published.failedWith(Fault::Forbidden) || published.failedWith(Fault::Invalid)) {
      // A namespace that refuses Events must not delay the Events of the others.
      refusals_.afterFailure(published.error(), clock().now());
    } else {
      EBB_TRY(published);
    }
    published_[{pod->meta.uid, wait.reason}] = period;
  }
  if (due.size() == kBatch) return Requeue{kPeriod};
  return published_.empty() ? Requeue{} : Requeue{1min};
}

std::vector<QuotaWaitReconciler::Due> QuotaWaitReconciler::findDue(
    quota::QuotaState& state, const std::optional<quota::Wait>& blocker) {
  std::erase_if(published_, [&](const auto& each) {
    const auto* entry = state.find(each.first.first);
    return entry == nullptr || entry->podState != quota::PodQuotaState::Waiting;
  });
  const quota::UsageTotals& totals = state.totals();
  if (totals.queues().empty()) return {};
  const auto usages = state.usages();
  const WallTime now = clock().wall();
  // The first pods of every queue come first, so a long queue does not delay the Events of another quota.
  std::multimap<size_t, Due> byPlace;
  for (const auto& [name, queue] : totals.queues()) {
    const quota::Waits waits(totals.tree().at(name), usages.at(name), queue);
    size_t next = 0;
    for (const quota::PodPtr& pod : queue) {
      const size_t index = next++;
      if (byPlace.size() == kBatch && index >= byPlace.rbegin()->first) break;
      const std::string reason = blocker ? blocker->reason : std::string(waits.reasonAt(index));
      const auto last = published_.find({pod->meta.uid, reason});
      if (reason == nameOf(quota::Verdict::Fits) ||
          (last != published_.end() && last->second >= eventPeriodOf(*pod, now)))
        continue;
      byPlace.emplace(index,
                      blocker ? Due{pod, "", *blocker} : Due{pod, name, waits.at(index, pod->meta.ns)});
      if (byPlace.size() > kBatch) byPlace.erase(std::prev(byPlace.end()));
    }
  }
  std::vector<Due> due;
  due.reserve(byPlace.size());
  for (auto& [place, each] : byPlace) due.push_back(std::move(each));
  return due;
}

}  // namespace ebb::controller
