// Writes a usage summary to a NodeMetric's status.
#pragma once

#include "agent/usage/history.h"

namespace ebb::usage {

// Replaces the whole status. It never creates the object, and fails with NotFound if the object is missing.
Result<> writeStatus(const kube::Client& client, const std::string& node, const Summary& summary);

}  // namespace ebb::usage
