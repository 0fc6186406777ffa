// Finds the Nodes that have batch or mid resources, and the program that keeps those up to date.
#pragma once

#include "controller/colocation/model/config.h"
#include "kube/core.h"

namespace ebb::cli {

inline constexpr const char* kRemoveBatchResources = "remove-batch-resources";

struct Maintainer {
  std::string name;      // empty if there is none
  bool unknown = false;  // the leader of ebb-controller is a release that does not list its features
};

// `ns` is ebbtrace's namespace.
Result<Maintainer> findMaintainer(const kube::Client& client, const std::string& ns,
                                  const colocation::ConfigLocation& location);

bool hasBatchResources(const kube::Node& node);

}  // namespace ebb::cli
