// Declares the commands about teardowns. Each is defined in the file with its name.
#pragma once

#include "cli/command.h"

namespace ebb::cli {

Command whyCommand(Flags& program);
Command checkCommand(Flags& program);
Command stuckCommand(Flags& program);
Command topCommand(Flags& program);
Command replayCommand(Flags& program);
Command doctorCommand(Flags& program);

}  // namespace ebb::cli
