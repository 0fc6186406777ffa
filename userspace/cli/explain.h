// The two parts of `ebb explain`: why a gated pod waits, and how a node's batch capacity is calculated.
#pragma once

#include "cli/command.h"
#include "controller/colocation/model/config.h"

namespace ebb::cli {

Result<int> explainPod(Session& session, const Subject& subject, const std::string& format);

Result<int> explainNode(Session& session, const Subject& subject, const colocation::ConfigLocation& location,
                        const std::string& format);

}  // namespace ebb::cli
