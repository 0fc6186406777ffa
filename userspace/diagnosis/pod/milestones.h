// Reads from a timeline what happened to a pod and its containers, and when. It decides no causes.
// PodMilestones points into the Timeline that it was read from, so it must not outlive it.
#pragma once

#include <set>
#include <span>

#include "diagnosis/findings/gaps.h"
#include "diagnosis/pod/timeline.h"

namespace ebb::diagnosis {

using Moment = std::optional<BootTime>;

// Returns the earlier of two times, or the only one that is set.
inline Moment earliest(Moment a, Moment b) { return a && b ? std::min(a, b) : std::max(a, b); }

// The kubelet and the agent see a deletion on separate watches, so the kubelet may act first.
inline constexpr Duration kWatchLag = 2s;
// The kubelet waits at least this long after the stop signal, even if the grace period has ended.
inline constexpr Duration kMinGrace = 2s;

struct ContainerMilestones {
  std::string id;
  std::string name;
  Hook hook;
  bool sidecar = false;
  BootTime appeared;  // the first event of its cgroup

  Moment hookStarted;
  Moment hookEnded;
  uint32_t hookPid = 0;
  std::optional<uint32_t> hookStatus;
  bool anyExec = false;   // the runtime started a process in it around the deletion
  bool hookSeen = false;  // if false, `hookStarted` is inferred from the spec

  Moment signalled;
  Signal signal;
  bool signalSeen = false;  // if false, it was sent before the agent started, and `signal` is inferred
  Process main;
  std::vector<const KernelEvent*> forwards;  // signals between its own processes, since the stop signal

  std::vector<const KernelEvent*> childExits;  // of servers that crashed or were killed since then

  Moment killed;
  Moment oomKilled;
  Moment exited;
  std::optional<uint32_t> exitStatus;
  Moment emptied;

  // Returns when the main process was killed or exited, or else when the cgroup became empty.
  [[nodiscard]] Moment ended() const;
};

struct PluginRun {
  std::string name;
  BootTime started;
  Moment ended;
  uint32_t status = 0;
};

struct PodMilestones {
  const PodSeen* first = nullptr;  // Timeline::firstLeaving(), or else firstOrphaned()
  const PodSeen* last = nullptr;
  std::span<const PodSeen> views;
  std::span<const Inspection> inspections;

  BootTime start;
  BootTime end;  // the current time, if not complete
  bool complete = false;
  Moment orphaned;  // when its Node was deleted while it ran
  Moment deleted;

  std::vector<ContainerMilestones> containers;  // those running at the start, without the sandbox
  bool hadSandbox = false;
  Moment sandboxAppeared;
  Moment sandboxKilled;
  Moment sandboxStopped;
  Moment cannotStart;              // from this time, the kubelet starts no more containers
  std::vector<PluginRun> plugins;  // up to the first DEL that succeeded
  Moment networkDown;
  Moment reportedFinished;  // when the kubelet reported the final phase
  Moment emptied;
  Moment removed;
  Moment gone;
  Moment settled;  // when the Pod was removed, or was reported as finished if nobody deleted it

  const Traffic* traffic = nullptr;
  std::optional<bool> processesAlive;
  std::optional<std::vector<std::string>> mountedVolumes;
  std::set<Gap> gaps;

  [[nodiscard]] bool lostEvents() const { return gaps.contains(Gap::LostEvents); }
  [[nodiscard]] bool partial() const {
    return std::ranges::any_of(gaps, [](Gap gap) { return rowOf(kGaps, gap).partial; });
  }
  // Returns whether the kubelet stopped the pod although nobody had deleted it.
  [[nodiscard]] bool stoppedByKubelet() const { return deleted && !isDeleting(*first); }
  // Returns whether it did so because the main containers had ended, and only sidecars were left.
  [[nodiscard]] bool completes() const {
    return stoppedByKubelet() && !first->nodeShuttingDown && last->pod.stopReason.empty() &&
           first->pod.completing;
  }
  // Returns whether the stop did not come from the API. In that case `first` does not show when it began.
  [[nodiscard]] bool unannounced() const { return stoppedByKubelet() || first->pod.isStatic(); }
  // When the kubelet stops a pod by itself, it may allow less time than this, and does not report how much.
  [[nodiscard]] int64_t graceSeconds() const {
    return stoppedByKubelet() ? first->pod.graceSeconds : first->pod.meta.deletionGraceSeconds.value_or(0);
  }
  // Returns the time of the first hook or stop signal in any container.
  [[nodiscard]] Moment firstAction() const;
  // Returns whether the Pod object was removed while containers were still running.
  [[nodiscard]] bool outlivedItsObject() const;
  // Returns the inspections that were taken in [from, to].
  [[nodiscard]] std::span<const Inspection> inspectionsIn(BootTime from, BootTime to) const;
};

// Returns nothing if the pod is not terminating.
std::optional<PodMilestones> readMilestones(const Timeline& timeline, BootTime now);

// Predicts what would happen to SIGTERM if it were sent to this main process now.
Signal forecastStop(const Thread& main);

}  // namespace ebb::diagnosis
