#include "controller/records/budget_causes.h"

#include "diagnosis/findings/findings.h"
#include "diagnosis/node/replacement.h"
#include "kube/eviction.h"

namespace ebb::controller {
namespace {

// A pod's Events can change while the pod does not.
constexpr Duration kReadEventsEvery = 2s;
constexpr Duration kKeepReadFor = 1min;

}  // namespace

std::optional<Cause> BudgetCauses::Pass::against(const Pod& pod) {
  const auto [conflicting, budget] = kube::checkBudgets(pod, causes_.index_.selecting(pod));
  if (!conflicting.empty()) return diagnosis::evictionAmbiguous(conflicting);
  if (!budget || budget->allowed > 0) return std::nullopt;
  const std::string key = budget->meta.key();
  if (described_.contains(key)) return described_.at(key);
  const kube::UnhealthyPods pods = kube::unhealthyPodsOf(*budget, causes_.pods_.inNamespace(pod.meta.ns));
  const StartingPod* starting =
      client_ != nullptr && pods.starting ? causes_.startOf(*client_, *pods.starting) : nullptr;
  return described_[key] = diagnosis::evictionBlocked(
             key, budget->healthy, budget->desired, pods.unready,
             diagnosis::replacementWaitOf(*budget, starting, pods.starting ? "" : pods.terminating));
}

// The wait only makes the cause more exact, so after an error the last read stands.
const StartingPod* BudgetCauses::startOf(const kube::Client& client, const Pod& pod) {
  const BootTime now = client.clock().now();
  std::erase_if(reads_, [&](const auto& entry) { return now - entry.second.at > kKeepReadFor; });
  const auto [entry, isNew] = reads_.try_emplace(pod.meta.uid);
  Read& read = entry->second;
  const bool mayHaveEvents = !pod.nodeName.empty() && pod.phase == PodPhase::Pending;
  if (isNew || read.version != pod.meta.resourceVersion ||
      (mayHaveEvents && now - read.at >= kReadEventsEvery))
    read = {kube::readStartingPod(client.withTimeoutNoRetry(kReadEventsEvery), pod.meta).value_or(read.pod),
            pod.meta.resourceVersion, now};
  return read.pod.meta.uid.empty() ? nullptr : &read.pod;
}

}  // namespace ebb::controller
