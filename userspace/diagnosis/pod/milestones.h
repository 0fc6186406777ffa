// A timeline read as a teardown: what happened to each container, and when. No judgement yet.
// A Story points into the Timeline that it was read from.
#pragma once

#include <span>

#include "diagnosis/pod/timeline.h"

namespace ebb::diagnosis {

using Moment = std::optional<BootTime>;

// The kubelet and the agent hear of a deletion on separate watches, and the kubelet may act first.
inline constexpr Duration kWatchLag = 2s;
// The kubelet allows this long after the stop signal, whatever is left of the grace period.
inline constexpr Duration kMinGrace = 2s;

struct ContainerMilestones {
  std::string id;
  std::string name;
  Hook hook;
  bool sidecar = false;

  Moment hookStarted;
  Moment hookEnded;
  bool hookSeen = false;  // else `hookStarted` is inferred from the spec

  Moment signalled;
  Signal signal;
  bool signalSeen = false;  // else it came before the agent did, and `signal` is what it would meet now
  Process main;
  const KernelEvent* forward = nullptr;

  Moment killed;
  Moment oomKilled;
  Moment exited;
  std::optional<uint32_t> exitStatus;
  Moment emptied;

  // When its main process was done for.
  [[nodiscard]] Moment ended() const;
};

struct PluginRun {
  std::string name;
  BootTime started;
  Moment ended;
  uint32_t status = 0;
};

struct PodMilestones {
  const PodSeen* first = nullptr;  // the first view that is leaving, or until there is one, orphaned
  const PodSeen* last = nullptr;
  std::span<const PodSeen> views;
  std::span<const Inspection> inspections;

  BootTime start;
  BootTime end;  // or now
  bool complete = false;
  Moment orphaned;  // its Node went while it ran
  Moment deleted;

  std::vector<ContainerMilestones> containers;  // those that ran when it began, the sandbox aside
  bool hadSandbox = false;
  Moment sandboxStopped;
  std::vector<PluginRun> plugins;  // up to the first DEL that succeeded
  Moment networkDown;
  Moment emptied;
  Moment removed;
  Moment gone;
  Moment settled;  // the API has caught up: the object is gone, or is one that stays and says it has finished

  std::optional<bool> processesAlive;
  bool lostEvents = false;
  bool partial = false;

  // Nobody had deleted it.
  [[nodiscard]] bool stoppedByKubelet() const { return deleted && !isDeleting(*first); }
  // The API does not tell the node to stop it, so `first` says nothing of when that began.
  [[nodiscard]] bool unannounced() const { return stoppedByKubelet() || first->pod.isStatic(); }
  // The kubelet may allow less in a stop of its own, and does not say how much.
  [[nodiscard]] int64_t graceSeconds() const {
    return stoppedByKubelet() ? first->pod.graceSeconds : first->pod.meta.deletionGraceSeconds.value_or(0);
  }
  // The first hook or stop signal, of any container.
  [[nodiscard]] Moment firstAction() const;
  // The object went while containers still ran.
  [[nodiscard]] bool outlivedItsObject() const;
  // Those taken between two moments.
  [[nodiscard]] std::span<const Inspection> inspectionsIn(BootTime from, BootTime to) const;
};

// Nothing, unless the pod is being torn down.
std::optional<PodMilestones> readMilestones(const Timeline& timeline, BootTime now);

// What SIGTERM would meet if it were sent to this main process now.
Signal forecastStop(const Thread& main);

}  // namespace ebb::diagnosis
