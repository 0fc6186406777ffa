// Reads what happened to a pod beyond its containers: its sandbox, network, cgroup, volumes and Pod object.
// It decides no causes.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

struct PluginRun {
  std::string name;
  BootTime started;
  Moment ended;
  uint32_t status = 0;
};

struct PodMilestones : StopMilestones {
  Moment orphaned;  // when its Node was deleted while it ran
  Moment deleted;

  bool hadSandbox = false;  // its process ran during the stop
  bool sandboxHasNoProcess = false;
  Moment sandboxAppeared;
  Moment sandboxKilled;
  Moment sandboxStopped;
  Moment cannotStart;              // from this time, the kubelet starts no more containers
  std::vector<PluginRun> plugins;  // up to the first DEL that succeeded
  Moment networkDown;              // when that DEL ended, or the last that failed if the runtime went on
  Moment reportedFinished;         // when the kubelet reported the final phase
  Moment emptied;
  Moment removed;
  Moment gone;
  Moment settled;  // when the Pod was removed, or was reported as finished if nobody deleted it

  std::optional<bool> processesAlive;
  std::optional<std::vector<std::string>> mountedVolumes;

  [[nodiscard]] Moment firstDel() const { return plugins.empty() ? Moment() : plugins.front().started; }
  // Returns the first sign that the kubelet has gone on from the containers.
  [[nodiscard]] Moment sandboxStopping() const { return earliest(cannotStart, firstDel()); }
  // Returns whether the Pod object was removed while containers were still running.
  [[nodiscard]] bool outlivedItsObject() const;
};

// Adds the pod's own steps to the stop of its containers. Returns nothing if that stop has not really begun.
std::optional<PodMilestones> readPod(StopMilestones containers, const Timeline& timeline, BootTime now);

}  // namespace ebb::diagnosis
