// Why Kubernetes and the node were slow, before the containers were signalled or after they had gone.
#include <algorithm>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/kernel_causes.h"

namespace ebb::teardown {
namespace {

Cause slowNetwork(const Story& story) {
  const auto failed =
      std::ranges::find_if(story.plugins, [](const PluginRun& run) { return run.status != 0; });
  if (failed != story.plugins.end()) {
    return causeOf(Code::SlowNetwork, Basis::Observed,
                   fmt::format("CNI plugin {} {} its DEL with exit status {}.", failed->name,
                               story.networkDown ? "failed" : "keeps failing", exitCodeOf(failed->status)),
                   failed->name);
  }
  const PluginRun& slowest = *std::ranges::max_element(
      story.plugins, {}, [&](const PluginRun& run) { return run.ended.value_or(story.end) - run.started; });
  return causeOf(Code::SlowNetwork, Basis::Observed,
                 fmt::format("CNI plugin {} {} its DEL.", slowest.name,
                             slowest.ended ? "was slow to finish" : "has yet to finish"),
                 slowest.name);
}

// A kubelet that is not working leaves every volume mounted. One that is has at least reported the
// pod as finished, and unmounted its token.
const Mount* stuckMount(const Story& story, const Inspection& look) {
  const auto held =
      std::ranges::find_if(look.mounts, [](const Mount& mount) { return mount.holder.has_value(); });
  if (held != look.mounts.end()) return &*held;
  const bool tokenRemains = std::ranges::any_of(
      look.mounts, [](const Mount& mount) { return mount.volume.starts_with("kube-api-access-"); });
  const bool kubeletWorks = (story.last->pod.finished() || story.last->gone) && !tokenRemains;
  return look.mounts.empty() || !kubeletWorks ? nullptr : &look.mounts.front();
}

// The kubelet retries with a growing delay, so the wait outlasts what caused it: every look counts.
std::optional<Cause> leftover(const Story& story, Looks looks) {
  const Mount* mount = nullptr;
  for (const Inspection& look : looks) {
    if (!look.strangers.empty()) {
      const Process& stranger = look.strangers.front();
      return causeOf(
          Code::CgroupHeld, Basis::Observed,
          fmt::format("Its containers are gone, but {} is in the pod's cgroup, which cannot be removed.",
                      named(stranger)),
          stranger.comm);
    }
    const Mount* found = stuckMount(story, look);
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
std::optional<Cause> finalizer(const Story& story) {
  for (auto view = story.views.rbegin(); view != story.views.rend(); ++view) {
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

std::optional<Cause> platformCause(const Story& story, const Stretch& stretch) {
  const Looks looks = story.inspectionsIn(stretch.from, stretch.to);
  const auto kubeletLate = [&](const char* detail) -> std::optional<Cause> {
    // Blaming the kubelet is a conclusion from silence, which needs every event and a look around.
    if (story.lostEvents || looks.empty() || !story.processesAlive.has_value()) return std::nullopt;
    return causeOf(Code::KubeletLate, Basis::Inferred, detail);
  };
  switch (stretch.phase) {
    case PhaseName::Notice:
      if (auto cause = kernelCause(looks, "", SIGKILL)) return cause;
      return kubeletLate("The pod was deleted, and for a long time nothing on the node acted on it.");
    case PhaseName::Runtime:
      if (auto cause = kernelCause(looks, "", SIGKILL)) return cause;
      return causeOf(Code::RuntimeStalled, Basis::Inferred,
                     "Its containers are empty, and the runtime does not go on to stop its sandbox.");
    case PhaseName::Network:
      return slowNetwork(story);
    case PhaseName::Cleanup:
      if (auto cause = leftover(story, looks)) return cause;
      return kubeletLate(
          "Its processes are gone and nothing holds its cgroup, yet the kubelet is slow to remove it.");
    case PhaseName::Api:
      if (auto cause = finalizer(story)) return cause;
      if (auto cause = leftover(story, looks)) return cause;
      return kubeletLate(
          "Nothing of the pod is left on the node, yet the kubelet is slow to delete its object.");
    default:
      return std::nullopt;
  }
}

std::optional<Claim> pastHoldClaim(const Story& story, const Stretch& stretch) {
  Looks looks = story.inspectionsIn(stretch.from, stretch.to);
  if (stretch.phase != PhaseName::Runtime || kernelCause(looks, "", SIGKILL)) return std::nullopt;
  for (; !looks.empty(); looks = looks.first(looks.size() - 1)) {
    auto cause = kernelCause(looks, "", SIGKILL);
    // One look at an exit in progress says nothing of the time before it.
    if (cause && cause->code != Code::SlowExit) return Claim{stretch.from, looks.back().at, std::move(cause)};
  }
  return std::nullopt;
}

std::optional<Claim> orphanClaim(const Story& story) {
  if (!story.orphaned) return std::nullopt;
  return Claim{*story.orphaned, story.deleted.value_or(story.end), deletedUndrained()};
}

std::optional<Claim> forceClaim(const Story& story) {
  if (!story.outlivedItsObject()) return std::nullopt;
  Claim claim{*story.gone, story.emptied.value_or(story.end)};
  if (story.last->nodeGone && story.last->pod.disruption == "DeletionByPodGC") {
    claim.cause = deletedUndrained();
  } else {
    claim.cause = causeOf(Code::ForceDeletedAlive, Basis::Observed,
                          "The Pod object was removed while its processes still ran.");
  }
  return claim;
}

}  // namespace ebb::teardown
