// A summary of usage as a NodeMetric's status.
#pragma once

#include "agent/usage/history.h"

namespace ebb::usage {

// Replaces the whole status. Never creates the object: NotFound if it has gone.
Result<> writeStatus(const kube::Client& client, const std::string& node, const Summary& summary);

}  // namespace ebb::usage
