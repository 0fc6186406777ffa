// Declares `ebb stale` and `ebb clean`, which list and delete the objects that deleted Nodes left behind.
#pragma once

#include "cli/command.h"

namespace ebb::cli {

Command staleCommand(Flags& program);
Command cleanCommand(Flags& program);

}  // namespace ebb::cli
