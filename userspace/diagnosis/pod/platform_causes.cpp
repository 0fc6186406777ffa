// Why Kubernetes and the node were slow, before the containers were signalled or after they had gone.
#include <algorithm>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/kernel_causes.h"

namespace ebb::diagnosis {
namespace {

Cause slowNetwork(const PodMilestones& milestones) {
  const auto failed =
      std::ranges::find_if(milestones.plugins, [](const PluginRun& run) { return run.status != 0; });
  if (failed != milestones.plugins.end()) {
    return causeOf(
        Code::SlowNetwork, Basis::Observed,
        fmt::format("CNI plugin {} {} its DEL with exit status {}.", failed->name,
                    milestones.networkDown ? "failed" : "keeps failing", exitCodeOf(failed->status)),
        failed->name);
  }
  const PluginRun& slowest = *std::ranges::max_element(milestones.plugins, {}, [&](const PluginRun& run) {
    return run.ended.value_or(milestones.end) - run.started;
  });
  return causeOf(Code::SlowNetwork, Basis::Observed,
                 fmt::format("CNI plugin {} {} its DEL.", slowest.name,
                             slowest.ended ? "was slow to finish" : "has yet to finish"),
                 slowest.name);
}

// A kubelet that is not working leaves every volume mounted. One that is has at least reported the
// pod as finished, and unmounted its token.
const Mount* stuckMount(const PodMilestones& milestones, const Inspection& inspection) {
  const auto held =
      std::ranges::find_if(inspection.mounts, [](const Mount& mount) { return mount.holder.has_value(); });
  if (held != inspection.mounts.end()) return &*held;
  const bool tokenRemains = std::ranges::any_of(
      inspection.mounts, [](const Mount& mount) { return mount.volume.starts_with("kube-api-access-"); });
  const bool kubeletWorks = (milestones.last->pod.finished() || milestones.last->gone) && !tokenRemains;
  return inspection.mounts.empty() || !kubeletWorks ? nullptr : &inspection.mounts.front();
}

// The kubelet retries with a growing delay, so the wait outlasts what caused it: every look counts.
std::optional<Cause> leftover(const PodMilestones& milestones, Inspections inspections) {
  const Mount* mount = nullptr;
  for (const Inspection& inspection : inspections) {
    if (!inspection.strangers.empty()) {
      const Process& stranger = inspection.strangers.front();
      return causeOf(
          Code::CgroupHeld, Basis::Observed,
          fmt::format("Its containers are gone, but {} is in the pod's cgroup, which cannot be removed.",
                      named(stranger)),
          stranger.comm);
    }
    const Mount* found = stuckMount(milestones, inspection);
    if (found != nullptr && (mount == nullptr || !mount->holder)) mount = found;
  }
  if (mount == nullptr) return std::nullopt;
  const std::string holder = mount->holder ? fmt::format(", held by {}", named(*mount->holder)) : "";
  return causeOf(Code::VolumeStuck, Basis::Observed,
                 fmt::format("Its processes are gone, but volume {} stays mounted at {}{}.", mount->volume,
                             mount->path, holder),
                 mount->volume);
}

// The kubelet's last act is to delete the pod again with no grace. After that only a finalizer holds it.
std::optional<Cause> finalizer(const PodMilestones& milestones) {
  for (auto view = milestones.views.rbegin(); view != milestones.views.rend(); ++view) {
    const Meta& meta = view->pod.meta;
    if (view->gone || meta.finalizers.empty() || meta.deletionGraceSeconds != 0) continue;
    return finalizerHolds(meta.finalizers, "The node is done with it");
  }
  return std::nullopt;
}

Cause deletedUndrained() {
  return causeOf(Code::NodeDeletedUndrained, Basis::Observed,
                 "Its Node was deleted while it ran. Kubernetes removes such a Pod after 40 to 80 s, without "
                 "waiting for its processes.");
}

}  // namespace

std::optional<Cause> platformCause(const PodMilestones& milestones, const PhaseInterval& interval) {
  const Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  const auto kubeletLate = [&](const char* detail) -> std::optional<Cause> {
    // Blaming the kubelet is a conclusion from silence, which needs every event and a look around.
    if (milestones.lostEvents || inspections.empty() || !milestones.processesAlive.has_value())
      return std::nullopt;
    return causeOf(Code::KubeletLate, Basis::Inferred, detail);
  };
  switch (interval.phase) {
    case PhaseName::Notice:
      if (auto cause = kernelCause(inspections, "", SIGKILL)) return cause;
      return kubeletLate("The pod was deleted, and for a long time nothing on the node acted on it.");
    case PhaseName::Runtime:
      if (auto cause = kernelCause(inspections, "", SIGKILL)) return cause;
      return causeOf(Code::RuntimeStalled, Basis::Inferred,
                     "Its containers are empty, and the runtime does not go on to stop its sandbox.");
    case PhaseName::Network:
      return slowNetwork(milestones);
    case PhaseName::Cleanup:
      if (auto cause = leftover(milestones, inspections)) return cause;
      return kubeletLate(
          "Its processes are gone and nothing holds its cgroup, yet the kubelet is slow to remove it.");
    case PhaseName::Api:
      if (auto cause = finalizer(milestones)) return cause;
      if (auto cause = leftover(milestones, inspections)) return cause;
      return kubeletLate(
          "Nothing of the pod is left on the node, yet the kubelet is slow to delete its object.");
    default:
      return std::nullopt;
  }
}

std::optional<Attribution> pastKernelHold(const PodMilestones& milestones, const PhaseInterval& interval) {
  Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  if (interval.phase != PhaseName::Runtime || kernelCause(inspections, "", SIGKILL)) return std::nullopt;
  for (; !inspections.empty(); inspections = inspections.first(inspections.size() - 1)) {
    auto cause = kernelCause(inspections, "", SIGKILL);
    // One look at an exit in progress says nothing of the time before it.
    if (cause && cause->code != Code::SlowExit)
      return Attribution{interval.from, inspections.back().at, std::move(cause)};
  }
  return std::nullopt;
}

std::optional<Attribution> waitUnderDeletedNode(const PodMilestones& milestones) {
  if (!milestones.orphaned) return std::nullopt;
  return Attribution{*milestones.orphaned, milestones.deleted.value_or(milestones.end), deletedUndrained()};
}

std::optional<Attribution> forcedDeletion(const PodMilestones& milestones) {
  if (!milestones.outlivedItsObject()) return std::nullopt;
  Attribution attribution{*milestones.gone, milestones.emptied.value_or(milestones.end)};
  if (milestones.last->nodeGone && milestones.last->pod.disruption == "DeletionByPodGC") {
    attribution.cause = deletedUndrained();
  } else {
    attribution.cause = causeOf(Code::ForceDeletedAlive, Basis::Observed,
                                "The Pod object was removed while its processes still ran.");
  }
  return attribution;
}

}  // namespace ebb::diagnosis
