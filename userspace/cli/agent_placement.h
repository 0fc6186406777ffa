// Finds the nodes on which the agent is meant to run.
#pragma once

#include "kube/client.h"

namespace ebb::cli {

struct Placement {
  std::vector<std::string> meant;
  size_t others = 0;
};

// Applies the node selector, affinity and tolerations of the agent's DaemonSet in `ns`. If that cannot be
// read, it applies the chart's defaults.
Result<Placement> agentPlacement(const kube::Client& client, const std::string& ns);

}  // namespace ebb::cli
