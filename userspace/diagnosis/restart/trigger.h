// Decides who ended a container while its pod went on, and why.
#pragma once

#include "diagnosis/pod/container_milestones.h"
#include "diagnosis/pod/kernel_causes.h"
#include "ebb/api/restart.h"

namespace ebb::diagnosis {

// Holds what the versions of a Pod have shown of the container with one ID.
struct ContainerRun {
  std::string id;
  std::string name;
  bool ran = false;
  bool started = false;
  bool ended = false;
  bool afterSandbox = false;  // the pod's sandbox ended just before it
  Moment specChangedAt;
};

struct RestartEvidence {
  const StopMilestones& stop;
  const ContainerRun& run;
  const Timeline& timeline;
  Inspections beforeSignal;

  [[nodiscard]] const ContainerEvents& cgroup() const { return stop.cgroups.front(); }
  [[nodiscard]] const ContainerMilestones& container() const { return stop.containers.front(); }
};

struct FoundTrigger {
  RestartTrigger trigger = RestartTrigger::Other;
  std::optional<Cause> cause;
  std::optional<Harm> harm;
  const Probe* probe = nullptr;
  // The kernel showed it. Otherwise the kubelet may as well be stopping the whole pod.
  bool observed = false;
  // The program was hung, dead or not yet started, so its stop shows nothing of its shutdown code.
  bool couldNotStop = false;
};

FoundTrigger findTrigger(const RestartEvidence& evidence);

// Returns nothing if the evidence says that this probe did not fail.
std::optional<FoundTrigger> explainProbe(const RestartEvidence& evidence, const Probe& probe);

}  // namespace ebb::diagnosis
