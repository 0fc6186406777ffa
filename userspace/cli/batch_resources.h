// Finds the Nodes that have batch or mid resources, and the program that keeps those up to date.
#pragma once

#include "controller/colocation/model/config.h"
#include "kube/core.h"

namespace ebb::cli {

inline constexpr const char* kRemoveBatchResources = "remove-batch-resources";

// Returns the program's name, or an empty string if there is none. `ns` is ebbtrace's namespace.
Result<std::string> findMaintainer(const kube::Client& client, const std::string& ns,
                                   const colocation::ConfigLocation& location);

bool hasBatchResources(const kube::Node& node);

}  // namespace ebb::cli
