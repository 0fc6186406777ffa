// Writes this node's usage into its NodeMetric: soon after it starts, on the object's period, and at
// once when a pod's last process exits.
#pragma once

#include "agent/usage/usage_source.h"

namespace ebb::usage {

Result<std::unique_ptr<UsageReporter>> startReporter(UsageSource source);

}  // namespace ebb::usage
