// Decides whether the kubelet, the container runtime or the pod's shim was unable to work. The phases cannot
// show this, because a pod waits in the same phase whichever of the three is at fault.
#include <algorithm>
#include <csignal>

#include "diagnosis/pod/attribution.h"

namespace ebb::diagnosis {
namespace {

Cause faultOf(const Daemon& daemon, Basis basis, Reason reason, bool current = false) {
  return causeOf(
      daemon.component == Component::Kubelet ? Code::KubeletLate : Code::RuntimeStalled, basis,
      {.reason = reason, .component = daemon.component, .process = daemon.process, .current = current},
      daemon.process.comm);
}

// Returns the first cause that `detect` finds for a daemon.
std::optional<Cause> firstAmong(const std::vector<Daemon>& daemons, const auto& detect) {
  for (const Component component : {Component::Runtime, Component::Shim, Component::Kubelet}) {
    for (const Daemon& daemon : daemons) {
      if (daemon.component != component) continue;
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
  Cause cause = faultOf(daemon, basis, Reason::DaemonBlocked, sample.current);
  cause.facts.tid = tid;
  if (daemon.blockedIn == CallKind::Unknown) return cause;
  Facts wait = cause.facts;
  wait.reason = daemon.blockedIn == CallKind::Sync ? Reason::DaemonSync : Reason::DaemonUnmount;
  cause.waitingOn = waitOf(WaitKind::Filesystem, std::move(wait));
  cause.remedy = Remedy{RemedyKind::CheckSnapshotDisk};
  return cause;
}

std::optional<Cause> inability(const Sample& sample, const Daemon& daemon) {
  if (daemon.state == DaemonState::Stopped)
    return faultOf(daemon, Basis::Observed, Reason::DaemonStopped, sample.current);
  if (daemon.state == DaemonState::Missing)
    return faultOf(daemon, Basis::Observed, Reason::DaemonMissing, sample.current);
  // A shim serves only this pod. A blocked thread of another daemon may be working for any pod.
  return daemon.component == Component::Shim ? blockedThread(sample, daemon, Basis::Observed) : std::nullopt;
}

// A restart is evidence even if no inspection saw the daemon missing. A shim starts with its pod.
std::vector<Attribution> restarts(const StopMilestones& stop) {
  std::vector<Attribution> found;
  if (stop.inspections.empty()) return found;
  for (const Daemon& daemon : stop.inspections.back().daemons) {
    if (daemon.component == Component::Shim || daemon.startedAt <= stop.start) continue;
    BootTime from = stop.start;
    for (const Inspection& earlier : stop.inspectionsIn(from, daemon.startedAt)) from = earlier.at;
    found.push_back({from, daemon.startedAt, faultOf(daemon, Basis::Inferred, Reason::DaemonRestarted)});
  }
  return found;
}

}  // namespace

std::vector<Attribution> daemonFaults(const StopMilestones& stop) {
  return whileDetected(stop, [](const Sample& sample) {
    return firstAmong(sample.inspection.daemons,
                      [&](const Daemon& daemon) { return inability(sample, daemon); });
  });
}

std::vector<Attribution> daemonSuspicions(const StopMilestones& stop) {
  std::vector<Attribution> found = restarts(stop);
  const auto blocked = [](const Sample& sample) {
    return firstAmong(sample.inspection.daemons,
                      [&](const Daemon& daemon) { return blockedThread(sample, daemon, Basis::Inferred); });
  };
  std::ranges::move(whileDetected(stop, blocked), std::back_inserter(found));
  return found;
}

std::optional<Cause> daemonFaultIn(const StopMilestones& stop, BootTime from, BootTime to) {
  for (auto& faults : {daemonFaults(stop), restarts(stop)}) {
    const auto overlaps = [&](const Attribution& fault) { return fault.from < to && fault.to > from; };
    if (const auto fault = std::find_if(faults.rbegin(), faults.rend(), overlaps); fault != faults.rend())
      return fault->cause;
  }
  return std::nullopt;
}

std::optional<Cause> kernelCauseOrShim(const StopMilestones& stop, Inspections inspections,
                                       const std::string& container) {
  auto cause = kernelCause(inspections, container, SIGKILL);
  if (!cause || cause->code != Code::PidNamespaceHeld) return cause;
  const auto fault = daemonFaultIn(stop, inspections.front().at, inspections.back().at);
  return fault && fault->culprit == cause->culprit ? fault : cause;
}

}  // namespace ebb::diagnosis
