// Decides why Kubernetes or the node was slow, before the containers were signalled or after they exited.
#include <algorithm>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

// The delay outlasts its fault by up to this time, because the kubelet retries with backoff or is starting.
constexpr Duration kRecoveryTime = 30s;

// Charges the plugins only for the time in which they ran, or in which a failed DEL waited for its retry.
std::vector<Attribution> networkCauses(const PodMilestones& milestones, const Thresholds& thresholds) {
  const auto& runs = milestones.plugins;
  const auto failed = std::ranges::find_if(runs, [](const PluginRun& run) { return run.status != 0; });
  if (failed != runs.end()) {
    const Facts facts{.reason = Reason::FailedDel,
                      .exitCode = exitCodeOf(failed->status),
                      .current = !milestones.networkDown};
    return {{runs.front().started, milestones.networkDown.value_or(milestones.end),
             causeOf(Code::SlowNetwork, Basis::Observed, facts, failed->name)}};
  }
  std::vector<Attribution> found;
  Duration longest{};
  for (const PluginRun& run : runs) {
    if (found.empty() || run.started - found.back().to >= thresholds.workload) {
      found.push_back({.from = run.started});
      longest = Duration::min();
    }
    found.back().to = run.ended.value_or(milestones.end);
    if (found.back().to - run.started <= longest) continue;
    longest = found.back().to - run.started;
    found.back().cause = causeOf(Code::SlowNetwork, Basis::Observed, {.current = !run.ended}, run.name);
  }
  return found;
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

std::optional<Cause> cgroupHeld(const Sample& sample) {
  // CRI-O can put its monitors into the pod's cgroup, and ends them itself.
  const auto stranger = std::ranges::find_if(
      sample.inspection.strangers, [](const Process& each) { return !each.comm.starts_with("conmon"); });
  if (stranger == sample.inspection.strangers.end()) return std::nullopt;
  return causeOf(Code::CgroupHeld, Basis::Observed, {.process = *stranger, .current = sample.current},
                 stranger->comm);
}

Cause volumeStuck(const Mount& mount, bool stillMounted, bool nameHolder) {
  return causeOf(Code::VolumeStuck, Basis::Observed,
                 {.process = nameHolder ? mount.holder : std::nullopt,
                  .names = {{"path", mount.path}},
                  .current = stillMounted},
                 mount.volume);
}

// Finds what keeps the kubelet from removing the pod's cgroup or volumes. The kubelet retries with backoff,
// so the cause is kept after its fault has ended. While a volume is still mounted, only its present holder is
// named.
std::optional<Cause> cgroupOrVolumeCause(const PodMilestones& milestones, Inspections inspections) {
  const Mount* mount = nullptr;
  for (auto inspection = inspections.rbegin(); inspection != inspections.rend(); ++inspection) {
    const Sample sample{*inspection, nullptr, nullptr,
                        !milestones.complete && &*inspection == &milestones.inspections.back()};
    if (auto cause = cgroupHeld(sample)) return cause;
    const Mount* found = stuckMount(milestones, *inspection);
    if (found != nullptr && sample.current) return volumeStuck(*found, true, true);
    if (found != nullptr && (mount == nullptr || (!mount->holder && found->holder))) mount = found;
  }
  if (mount == nullptr) return std::nullopt;
  const bool stillMounted = !milestones.complete && milestones.mountedVolumes &&
                            std::ranges::count(*milestones.mountedVolumes, mount->volume) > 0;
  return volumeStuck(*mount, stillMounted, !stillMounted);
}

// The kubelet's last step is to delete the pod with a grace period of 0. After that, only a finalizer can
// keep the Pod object.
std::optional<Attribution> finalizer(const PodMilestones& milestones, const PhaseInterval& interval,
                                     const Thresholds& thresholds) {
  std::optional<Attribution> held;
  for (const PodSeen& view : milestones.views) {
    const Meta& meta = view.pod.meta;
    if (view.gone || meta.finalizers.empty() || meta.deletionGraceSeconds != 0) continue;
    const bool kubeletWasSlow = !view.late && view.at - interval.from >= thresholds.platform;
    if (!held) held = {kubeletWasSlow ? view.at : interval.from, interval.to};
    held->cause = finalizerHolds(meta.finalizers);
  }
  return held;
}

// Between the sandbox's end and the final phase, the runtime unmounts a pod's image volumes, and the kubelet
// gives its devices back.
std::optional<Attribution> beforeFinalPhase(const PodMilestones& milestones, const PhaseInterval& interval) {
  // The status of a force-deleted pod is no longer updated.
  const Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  if (milestones.outlivedItsObject() || inspections.empty() ||
      milestones.reportedFinished.value_or(BootTime::max()) < inspections.front().at)
    return std::nullopt;
  const Pod& pod = milestones.first->pod;
  Attribution wait{interval.from, milestones.reportedFinished.value_or(interval.to)};
  // A shim that remains means that the runtime is busy. With both, either could be the cause.
  if (pod.claimsDevices && pod.imageVolume.empty() && !inspections.back().sees(Component::Shim))
    wait.cause = causeOf(Code::DeviceUnprepareStuck, Basis::Inferred);
  if (!pod.claimsDevices && !pod.imageVolume.empty())
    wait.cause =
        causeOf(Code::VolumeStuck, Basis::Inferred, {Reason::ImageVolume}, pod.imageVolume.unpacked());
  return wait;
}

// The runtime learns of an exit from the container's shim. If that fails, it waits and makes up a code.
std::optional<Attribution> unreportedExit(const PodMilestones& milestones) {
  for (const ContainerMilestones& container : milestones.containers) {
    if (!container.signalSeen || !container.exitStatus) continue;
    for (const PodSeen& view : milestones.views) {
      const Container* reported = view.pod.container(container.id);
      if (reported == nullptr || !reported->exitCode || view.late) continue;
      if (reported->exitCode == exitCodeOf(*container.exitStatus)) break;
      return Attribution{container.exited.value_or(view.at), view.at + kRecoveryTime,
                         causeOf(Code::RuntimeStalled, Basis::Inferred,
                                 {.reason = Reason::ExitNotReported, .process = container.main})};
    }
  }
  return std::nullopt;
}

// Finds a kernel cause in a phase in which no container was signalled or is left. Older kernels report a
// cgroup as empty as soon as its init begins to exit, so there PidNamespaceHeld falls into the Runtime phase.
std::optional<Attribution> kernelHold(const PodMilestones& milestones, const PhaseInterval& interval) {
  const Inspections all = milestones.inspectionsIn(interval.from, interval.to);
  for (size_t count = all.size(); count >= 2; --count) {
    const BootTime until = count == all.size() ? interval.to : all[count - 1].at;
    if (auto cause = kernelCauseOrShim(milestones, all.first(count), ""))
      return Attribution{interval.from, until, std::move(cause)};
  }
  return std::nullopt;
}

// A sleep hook is assumed to end at the stop signal, but the sleep may have come first and the fault after
// it.
Duration longestInferredSleep(const PodMilestones& milestones) {
  Duration longest{};
  for (const ContainerMilestones& c : milestones.containers) {
    if (c.hook.kind == HookKind::Sleep && c.hookStarted && c.signalled)
      longest = std::max(longest, *c.signalled - *c.hookStarted);
  }
  return longest;
}

// Returns whether the agent looked at the pod, and would have seen a fault of the kubelet or the runtime.
bool othersAreRuledOut(const PodMilestones& milestones, Inspections inspections) {
  // An agent that came late has not seen the steps that the kubelet repeats, such as a DEL that fails.
  if (milestones.firstLook && !milestones.reportedFinished) return false;
  return !inspections.empty() && !milestones.lostEvents() && milestones.processesAlive.has_value() &&
         std::ranges::all_of(inspections, &Inspection::seesSharedDaemons);
}

Cause deletedUndrained() { return causeOf(Code::NodeDeletedUndrained, Basis::Observed); }

}  // namespace

std::vector<Attribution> platformCauses(const PodMilestones& milestones, const PhaseInterval& interval,
                                        const Thresholds& thresholds) {
  const auto in = [&](std::initializer_list<PhaseName> phases) { return isOneOf(interval.phase, phases); };
  std::vector<Attribution> found;
  const auto add = [&](std::optional<Attribution> one) {
    if (one && one->cause) found.push_back(std::move(*one));
  };
  const std::vector<Attribution> faults = daemonFaults(milestones);
  const std::vector<Attribution> startup = startupCauses(milestones, thresholds);

  const bool sandboxRuns =
      milestones.hadSandbox && milestones.sandboxStopped.value_or(BootTime::max()) > interval.from;
  if (in({PhaseName::Notice, PhaseName::Runtime}) || (in({PhaseName::Cleanup}) && sandboxRuns))
    add(kernelHold(milestones, interval));
  if (in({PhaseName::Network})) std::ranges::for_each(networkCauses(milestones, thresholds), add);
  if (in({PhaseName::Api})) add(finalizer(milestones, interval, thresholds));
  std::ranges::for_each(faults, add);
  std::ranges::for_each(startup, add);
  if (in({PhaseName::Cleanup})) add(beforeFinalPhase(milestones, interval));
  if (in({PhaseName::Cleanup, PhaseName::Api})) {
    add(Attribution{interval.from, interval.to,
                    cgroupOrVolumeCause(milestones, milestones.inspectionsIn(interval.from, interval.to))});
  }
  const Duration earlier = in({PhaseName::Notice}) ? longestInferredSleep(milestones) : Duration();
  for (const auto& weaker : {faults, daemonSuspicions(milestones)}) {
    for (const Attribution& fault : weaker)
      add(Attribution{fault.from - earlier, fault.to + kRecoveryTime, fault.cause});
  }
  add(unreportedExit(milestones));
  return found;
}

std::optional<Cause> causeByElimination(const PodMilestones& milestones, const PhaseInterval& interval) {
  const Inspections inspections = milestones.inspectionsIn(interval.from, interval.to);
  if (!othersAreRuledOut(milestones, inspections)) return std::nullopt;
  const auto inferred = [](Code code, Reason reason) { return causeOf(code, Basis::Inferred, {reason}); };
  const bool noticed =
      earliest(milestones.firstAction(), milestones.cannotStart).value_or(BootTime::max()) <= interval.from;
  switch (interval.phase) {
    case PhaseName::Notice:
      // The kubelet may be waiting for a volume, an image or a hook.
      if (!containersToStart(milestones.first->pod).empty()) return std::nullopt;
      return inferred(Code::KubeletLate, Reason::NotNoticed);
    case PhaseName::Runtime:
      if (!noticed) return std::nullopt;
      return inferred(Code::RuntimeStalled, Reason::SandboxNotStopped);
    case PhaseName::Network:
      return inferred(Code::RuntimeStalled, Reason::PluginsNotCalled);
    case PhaseName::Cleanup:
      if (inspections.back().sees(Component::Shim))
        return inferred(Code::RuntimeStalled, Reason::ShimNotExited);
      // After DEL, containerd has finished, but CRI-O has yet to stop the sandbox.
      if (milestones.first->pod.runtime == "cri-o" && !milestones.outlivedItsObject() &&
          milestones.reportedFinished.value_or(BootTime::max()) > inspections.front().at)
        return inferred(Code::RuntimeStalled, Reason::SandboxNotStopped);
      if (milestones.first->pod.claimsDevices && !milestones.reportedFinished) return std::nullopt;
      return inferred(Code::KubeletLate, Reason::CgroupNotRemoved);
    case PhaseName::Api:
      return inferred(Code::KubeletLate, Reason::PodNotDeleted);
    default:
      return std::nullopt;
  }
}

std::optional<Attribution> waitUnderDeletedNode(const PodMilestones& milestones) {
  if (!milestones.orphaned) return std::nullopt;
  return Attribution{*milestones.orphaned, milestones.deleted.value_or(milestones.end), deletedUndrained()};
}

std::optional<Attribution> forcedDeletion(const PodMilestones& milestones) {
  if (!milestones.outlivedItsObject()) return std::nullopt;
  Attribution attribution{*milestones.gone, milestones.emptied.value_or(milestones.end)};
  if (milestones.last->nodeGone && milestones.last->pod.disruption == "DeletionByPodGC") {
    if (isLeftOnPurpose(*milestones.last) || milestones.first->pod.evicted()) return std::nullopt;
    attribution.cause = deletedUndrained();
  } else {
    attribution.cause = causeOf(Code::ForceDeletedAlive, Basis::Observed);
  }
  return attribution;
}

}  // namespace ebb::diagnosis
