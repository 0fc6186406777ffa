// Decides why Kubernetes or the node was slow, before the containers were signalled or after they exited.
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
                             slowest.ended ? "was slow to finish" : "has not finished"),
                 slowest.name);
}

// A stalled kubelet leaves every volume mounted. So a mount that no process holds counts only if the kubelet
// has reported the pod as finished and has unmounted its service account token.
const Mount* stuckMount(const PodMilestones& milestones, const Inspection& inspection) {
  const auto held =
      std::ranges::find_if(inspection.mounts, [](const Mount& mount) { return mount.holder.has_value(); });
  if (held != inspection.mounts.end()) return &*held;
  const bool tokenRemains = std::ranges::any_of(
      inspection.mounts, [](const Mount& mount) { return mount.volume.starts_with("kube-api-access-"); });
  const bool kubeletWorks = (milestones.last->pod.finished() || milestones.last->gone) && !tokenRemains;
  return inspection.mounts.empty() || !kubeletWorks ? nullptr : &inspection.mounts.front();
}

// The kubelet retries with backoff, so the delay lasts longer than its cause. Check every inspection.
std::optional<Cause> leftover(const PodMilestones& milestones, Inspections inspections) {
  const Mount* mount = nullptr;
  for (const Inspection& inspection : inspections) {
    if (!inspection.strangers.empty()) {
      const Process& stranger = inspection.strangers.front();
      return causeOf(
          Code::CgroupHeld, Basis::Observed,
          fmt::format("The containers have exited, but {} is in the pod's cgroup and blocks its removal.",
                      named(stranger)),
          stranger.comm);
    }
    const Mount* found = stuckMount(milestones, inspection);
    if (found != nullptr && (mount == nullptr || !mount->holder)) mount = found;
  }
  if (mount == nullptr) return std::nullopt;
  const std::string holder = mount->holder ? fmt::format(", held by {}", named(*mount->holder)) : "";
  return causeOf(Code::VolumeStuck, Basis::Observed,
                 fmt::format("The processes have exited, but volume {} is still mounted at {}{}.",
                             mount->volume, mount->path, holder),
                 mount->volume);
}

// The kubelet's last step is to delete the pod with a grace period of 0. After that, only a finalizer can
// keep the Pod object.
std::optional<Cause> finalizer(const PodMilestones& milestones) {
  for (auto view = milestones.views.rbegin(); view != milestones.views.rend(); ++view) {
    const Meta& meta = view->pod.meta;
    if (view->gone || meta.finalizers.empty() || meta.deletionGraceSeconds != 0) continue;
    return finalizerHolds(meta.finalizers, "The kubelet has finished its cleanup");
  }
  return std::nullopt;
}

Cause deletedUndrained() {
  return causeOf(Code::NodeDeletedUndrained, Basis::Observed,
                 "The Node was deleted while the pod was running. Kubernetes removes such a Pod after 40 to "
                 "80 s, without waiting for its processes.");
}

}  // namespace

std::optional<Cause> platformCause(const PodMilestones& milestones, const PhaseInterval& interval) {
  const Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  const auto kubeletLate = [&](const char* detail) -> std::optional<Cause> {
    // KubeletLate is inferred from missing activity, so it needs an inspection and no lost events.
    if (milestones.lostEvents || inspections.empty() || !milestones.processesAlive.has_value())
      return std::nullopt;
    return causeOf(Code::KubeletLate, Basis::Inferred, detail);
  };
  switch (interval.phase) {
    case PhaseName::Notice:
      if (auto cause = kernelCause(inspections, "", SIGKILL)) return cause;
      return kubeletLate("The pod was deleted, but for a long time nothing on the node acted on it.");
    case PhaseName::Runtime:
      if (auto cause = kernelCause(inspections, "", SIGKILL)) return cause;
      return causeOf(Code::RuntimeStalled, Basis::Inferred,
                     "The containers have exited, but the runtime is slow to stop the pod's sandbox.");
    case PhaseName::Network:
      return slowNetwork(milestones);
    case PhaseName::Cleanup:
      if (auto cause = leftover(milestones, inspections)) return cause;
      return kubeletLate("The pod's cgroup is empty and not in use, but the kubelet is slow to remove it.");
    case PhaseName::Api:
      if (auto cause = finalizer(milestones)) return cause;
      if (auto cause = leftover(milestones, inspections)) return cause;
      return kubeletLate(
          "Nothing of the pod is left on the node, but the kubelet is slow to delete the Pod object.");
    default:
      return std::nullopt;
  }
}

std::optional<Attribution> pastKernelHold(const PodMilestones& milestones, const PhaseInterval& interval) {
  Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  if (interval.phase != PhaseName::Runtime || kernelCause(inspections, "", SIGKILL)) return std::nullopt;
  for (; !inspections.empty(); inspections = inspections.first(inspections.size() - 1)) {
    auto cause = kernelCause(inspections, "", SIGKILL);
    // SlowExit is based on one inspection, which says nothing about the time before it.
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
                                "The Pod object was removed while its processes were still running.");
  }
  return attribution;
}

}  // namespace ebb::diagnosis
