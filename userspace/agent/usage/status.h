// Writes a usage summary to a NodeMetric's status.
#pragma once

#include "agent/usage/history.h"

namespace ebb::usage {

// Replaces the whole status, and returns the new resourceVersion. It never creates the object. It fails with
// Conflict unless the object has `version`, so it cannot replace another writer's report that was not seen.
Result<std::string> writeStatus(const kube::Client& client, const std::string& node,
                                const std::string& version, const Summary& summary);

}  // namespace ebb::usage
