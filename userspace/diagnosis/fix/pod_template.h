// Defines the parts of a workload's pod template that `ebb fix` reads, and the changes that it makes to them.
#pragma once

#include "ebb/api/pod.h"

namespace ebb::diagnosis {

struct PreStop {
  HookKind kind = HookKind::None;
  int64_t sleepSeconds = 0;          // of a sleep action
  std::vector<std::string> command;  // of an exec action

  bool operator==(const PreStop&) const = default;
};

struct ProbeTemplate {
  int64_t initialDelaySeconds = 0;
  int64_t periodSeconds = 10;
  int64_t timeoutSeconds = 1;
  int64_t failureThreshold = 3;

  bool operator==(const ProbeTemplate&) const = default;
};

struct ContainerTemplate {
  std::string name;
  std::string program;  // its command and its image, as words
  bool sidecar = false;
  PreStop preStop;
  std::string stopSignal;  // of `lifecycle`
  std::optional<int64_t> cpuRequestMillis;
  std::optional<int64_t> cpuLimitMillis;
  std::optional<int64_t> memoryLimit;
  StringMap variables;
  std::optional<ProbeTemplate> livenessProbe;
  std::optional<ProbeTemplate> startupProbe;  // a new one makes the same check as the liveness probe

  bool operator==(const ContainerTemplate&) const = default;
};

struct PodTemplate {
  std::vector<ContainerTemplate> containers;  // without the init containers that end
  int64_t graceSeconds = 30;
  std::optional<int64_t> expectedSeconds;  // of the annotation
  bool sharesPids = false;
  bool stopsWithoutSuccessor = false;  // a rollout leaves no ready pod that could take the clients

  bool operator==(const PodTemplate&) const = default;
};

// Says what the cluster can do.
struct ClusterFeatures {
  bool sleepAction = false;
  bool nativeSidecars = false;
  bool stopSignals = false;  // its runtime obeys `lifecycle.stopSignal`
};

}  // namespace ebb::diagnosis
