#include "diagnosis/node/facts.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "ebb/api/history.h"

namespace ebb::diagnosis {
namespace {

// Returns when the drainer goes on although the Pod is still there, if it ever does.
std::optional<BootTime> endOfWaitFor(const Pod& pod, const PodDeletion& seen, const Drainer& drainer) {
  if (!drainer.waitsFor(pod)) return seen.deletedAt;
  if (drainer.givesUpAfter == 0s) return std::nullopt;
  const BootTime deadline = seen.deletedAt + std::chrono::seconds(pod.meta.deletionGraceSeconds.value_or(0));
  return std::min(seen.finishedAt.value_or(BootTime::max()), deadline + drainer.givesUpAfter);
}

// To meet a node's deadline, Karpenter deletes a pod without an eviction, and gives it the time that is left.
std::optional<Cause> overridden(const Pod& pod, const NodeFacts& facts, const std::optional<Cause>& budget) {
  const auto deadline = facts.claim ? facts.claim->deadline : std::nullopt;
  if (!deadline || pod.evicted() || pod.meta.deletionAt < *deadline - 2s) return std::nullopt;
  const auto optOut =
      optOutOf(pod, *facts.drainer, nullptr, pod.meta.deletionRequestedAt().value_or(facts.wall));
  if (!optOut && !budget) return std::nullopt;
  Facts found = optOut ? optOut->facts : Facts();
  found.reason = optOut ? Reason::OptOutOverridden : Reason::BudgetOverridden;
  found.names["drainer"] = facts.drainer->name;
  found.names["deadline"] = formatSeconds(*deadline);
  return causeOf(optOut ? Code::DisruptionOptOut : Code::EvictionBlocked, Basis::Inferred, found,
                 optOut ? optOut->culprit : budget->culprit);
}

}  // namespace

void NodeFacts::setNode(const Node& object) {
  cordon = cordonOf(object);
  finalizers = object.meta.finalizers;
  silent = object.silent;
  if (const Drainer& atWork = drainerAtWork(object); &atWork != &kKubectl) drainer = &atWork;
}

void NodeFacts::addStayingPod(const Pod& pod, std::optional<Cause> budget) {
  if (!drainer->waitsFor(pod) || pod.finished()) return;
  auto optOut = drainer->optOutOnlyPreventsChoice ? std::nullopt
                                                  : optOutOf(pod, *drainer, claim ? &*claim : nullptr, wall);
  pods.push_back({.pod = PodRef::of(pod),
                  .blocked = optOut ? std::move(optOut) : std::move(budget),
                  .group = drainer->groupOf(pod),
                  .workload = historyOwnerOf(pod)});
}

void NodeFacts::addLeavingPod(const Pod& pod, const PodDeletion& seen, const std::optional<Cause>& budget) {
  const bool evictedAnyway =
      pod.isOfDaemonSet() && pod.evicted() && drainer->daemonSets == DaemonSets::Evicted;
  if (!drainer->waitsFor(pod) && !evictedAnyway) return;
  NodePod& added = pods.emplace_back(NodePod{.pod = PodRef::of(pod),
                                             .deletedAt = seen.deletedAt,
                                             .goneAt = seen.goneAt,
                                             .blocked = overridden(pod, *this, budget),
                                             .evicted = pod.evicted(),
                                             .group = drainer->groupOf(pod),
                                             .workload = historyOwnerOf(pod)});
  const auto wentOn = endOfWaitFor(pod, seen, *drainer);
  if (!wentOn || *wentOn > seen.goneAt.value_or(now)) return;
  added.goneAt = wentOn;
  added.leftBehind = wentOn != seen.finishedAt || !pod.meta.finalizers.empty();
}

void NodeFacts::addVolume(const VolumeAttachment& attachment, const PersistentVolume* volume,
                          const Node& object, const std::vector<std::shared_ptr<const Pod>>& onNode) {
  AttachedVolume& added = volumes.emplace_back(AttachedVolume{attachment});
  const std::string name =
      fmt::format("kubernetes.io/csi/{}^{}", attachment.driver, volume != nullptr ? volume->handle : "");
  added.inUse = std::ranges::any_of(object.volumesInUse, [&](const std::string& used) {
    return name.ends_with('^') ? used.starts_with(name) : used == name;
  });
  const bool claimIsKnown = volume != nullptr && !volume->claim.empty();
  for (const auto& pod : onNode) {
    const bool uses = !pod->finished() && std::ranges::any_of(pod->claims, [&](const std::string& claimName) {
      return !claimIsKnown || keyOf(pod->meta.ns, claimName) == volume->claim;
    });
    if (!uses) continue;
    added.holder = fmt::format("Pod {}{}{}", pod->meta.key(), pod->isOfDaemonSet() ? " of a DaemonSet" : "",
                               claimIsKnown ? "" : " probably");
    added.heldOnPurpose = !drainer->waitsFor(*pod);
  }
}

}  // namespace ebb::diagnosis
