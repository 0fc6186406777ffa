// Decides whether the kubelet, the container runtime or the pod's shim was unable to work. The phases cannot
// show this, because a pod waits in the same phase whichever of the three is at fault.
#include <algorithm>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"

namespace ebb::diagnosis {
namespace {

struct ComponentInfo {
  Component key;
  Code code;
  std::string_view name;
};

// If several daemons have a fault, the first one here is named.
constexpr auto kComponents = std::to_array<ComponentInfo>({
    {Component::Runtime, Code::RuntimeStalled, "The container runtime"},
    {Component::Shim, Code::RuntimeStalled, "The pod's shim"},
    {Component::Kubelet, Code::KubeletLate, "The kubelet"},
});
static_assert(hasOneRowForEachKey(kComponents), "each Component needs exactly one row in kComponents");

Cause faultOf(const Daemon& daemon, Basis basis, std::string_view what, std::string fix) {
  const ComponentInfo& info = rowOf(kComponents, daemon.component);
  Cause cause = causeOf(info.code, basis, fmt::format("{}, {}, {}.", info.name, named(daemon.process), what),
                        daemon.process.comm);
  cause.fix = std::move(fix);
  return cause;
}

// Returns the first cause that `detect` finds for a daemon.
std::optional<Cause> firstAmong(const std::vector<Daemon>& daemons, const auto& detect) {
  for (const ComponentInfo& info : kComponents) {
    for (const Daemon& daemon : daemons) {
      if (daemon.component != info.key) continue;
      if (auto cause = detect(daemon)) return cause;
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> alsoBlockedIn(const Inspection* other, const Daemon& daemon) {
  if (other == nullptr) return std::nullopt;
  const auto same = std::ranges::find(other->daemons, daemon.process, &Daemon::process);
  if (same == other->daemons.end()) return std::nullopt;
  const auto tid = std::ranges::find_first_of(daemon.blockedTids, same->blockedTids);
  return tid == daemon.blockedTids.end() ? std::nullopt : std::optional(*tid);
}

// Any thread can be blocked for a moment, so it must be the same one in two inspections.
std::optional<Cause> blockedThread(const Sample& sample, const Daemon& daemon, Basis basis) {
  const auto tid = std::max(alsoBlockedIn(sample.previous, daemon), alsoBlockedIn(sample.next, daemon));
  if (!tid) return std::nullopt;
  Cause cause =
      faultOf(daemon, basis, fmt::format("{} blocked in the kernel", sample.tense("is", "was")),
              fmt::format("Read /proc/{}/stack on the node to see what that thread waits for.", *tid));
  if (daemon.blockedIn == CallKind::Unknown) return cause;
  // A shim mounts nothing but the root file systems of its containers.
  cause.waitingOn = {
      WaitKind::Filesystem, daemon.process.comm,
      fmt::format("{} {} for {} of {}.", named(daemon.process), sample.tense("waits", "waited"),
                  daemon.blockedIn == CallKind::Sync ? "a sync" : "the unmount",
                  daemon.component == Component::Shim ? "a container's root file system" : "a file system")};
  cause.fix =
      "Check the disk that holds the runtime's snapshots. An unmount first writes that disk's dirty pages, "
      "so move heavy writes from containers' root file systems to volumes.";
  return cause;
}

std::optional<Cause> inability(const Sample& sample, const Daemon& daemon) {
  if (daemon.state == DaemonState::Stopped) {
    return faultOf(daemon, Basis::Observed, fmt::format("{} stopped", sample.tense("is", "was")),
                   "Find out what stopped that process: SIGSTOP, a debugger or the cgroup freezer. SIGCONT "
                   "resumes it after SIGSTOP.");
  }
  if (daemon.state == DaemonState::Missing) {
    return faultOf(daemon, Basis::Observed, sample.tense("has exited and is not running", "was not running"),
                   "Start its service if it is still down, and read its log to see why it exited.");
  }
  // A shim serves only this pod. A blocked thread of another daemon may be working for any pod.
  return daemon.component == Component::Shim ? blockedThread(sample, daemon, Basis::Observed) : std::nullopt;
}

// A restart is evidence even if no inspection saw the daemon missing. A shim starts with its pod.
std::vector<Attribution> restarts(const PodMilestones& milestones) {
  std::vector<Attribution> found;
  if (milestones.inspections.empty()) return found;
  for (const Daemon& daemon : milestones.inspections.back().daemons) {
    if (daemon.component == Component::Shim || daemon.startedAt <= milestones.start) continue;
    BootTime from = milestones.start;
    for (const Inspection& earlier : milestones.inspectionsIn(from, daemon.startedAt)) from = earlier.at;
    found.push_back({from, daemon.startedAt,
                     faultOf(daemon, Basis::Inferred, "restarted during the teardown",
                             "Read its log to see why it restarted.")});
  }
  return found;
}

}  // namespace

std::vector<Attribution> daemonFaults(const PodMilestones& milestones) {
  return whileDetected(milestones, [](const Sample& sample) {
    return firstAmong(sample.inspection.daemons,
                      [&](const Daemon& daemon) { return inability(sample, daemon); });
  });
}

std::vector<Attribution> daemonSuspicions(const PodMilestones& milestones) {
  std::vector<Attribution> found = restarts(milestones);
  const auto blocked = [](const Sample& sample) {
    return firstAmong(sample.inspection.daemons,
                      [&](const Daemon& daemon) { return blockedThread(sample, daemon, Basis::Inferred); });
  };
  std::ranges::move(whileDetected(milestones, blocked), std::back_inserter(found));
  return found;
}

std::optional<Cause> daemonFaultIn(const PodMilestones& milestones, BootTime from, BootTime to) {
  for (auto& faults : {daemonFaults(milestones), restarts(milestones)}) {
    const auto overlaps = [&](const Attribution& fault) { return fault.from < to && fault.to > from; };
    if (const auto fault = std::find_if(faults.rbegin(), faults.rend(), overlaps); fault != faults.rend())
      return fault->cause;
  }
  return std::nullopt;
}

std::optional<Cause> kernelCauseOrShim(const PodMilestones& milestones, Inspections inspections,
                                       const std::string& container) {
  auto cause = kernelCause(inspections, container, SIGKILL);
  if (!cause || cause->code != Code::PidNamespaceHeld) return cause;
  const auto fault = daemonFaultIn(milestones, inspections.front().at, inspections.back().at);
  return fault && fault->culprit == cause->culprit ? fault : cause;
}

}  // namespace ebb::diagnosis
