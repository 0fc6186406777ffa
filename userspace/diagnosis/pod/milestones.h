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

  std::optional<bool> processesAlive;
  std::optional<std::vector<std::string>> mountedVolumes;

  // Returns whether the Pod object was removed while containers were still running.
  [[nodiscard]] bool outlivedItsObject() const;
};

// Adds the pod's own steps to the stop of its containers. Returns nothing if that stop has not really begun.
std::optional<PodMilestones> readPod(StopMilestones containers, const Timeline& timeline, BootTime now);

}  // namespace ebb::diagnosis
