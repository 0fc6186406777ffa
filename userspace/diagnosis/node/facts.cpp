#include "diagnosis/node/facts.h"

#include <algorithm>

namespace ebb::diagnosis {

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
                  .group = drainer->groupOf(pod)});
}

void NodeFacts::addLeavingPod(const Pod& pod, BootTime deleted, std::optional<BootTime> gone) {
  if (!drainer->waitsFor(pod)) return;
  pods.push_back({.pod = PodRef::of(pod),
                  .deletedAt = deleted,
                  .goneAt = gone,
                  .evicted = pod.disruption == "EvictionByEvictionAPI",
                  .group = drainer->groupOf(pod)});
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
