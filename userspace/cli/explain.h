// Declares `ebb explain`, which shows how a node's batch capacity is calculated, or why a gated pod waits.
#pragma once

#include "cli/command.h"
#include "controller/colocation/model/config.h"

namespace ebb::cli {

Command explainCommand(Flags& program);

Result<int> explainNode(Session& session, const Subject& subject, const colocation::ConfigLocation& location,
                        const std::string& format);

}  // namespace ebb::cli
