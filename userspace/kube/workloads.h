// Defines the built-in kinds of workload.
#pragma once

#include "ebb/api/rollout.h"
#include "kube/client.h"

namespace ebb::kube {

struct WorkloadKind {
  Resource resource;
  Rollout (*parseRollout)(json::View) = nullptr;  // null if the kind has no rollouts
};

const std::vector<WorkloadKind>& workloadKinds();

// Returns null for any other kind.
const WorkloadKind* workloadKindNamed(std::string_view kind);

}  // namespace ebb::kube
