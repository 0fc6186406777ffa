// Declares every command of `ebb`. Each is defined in the file with its name, and listed in main.cpp.
#pragma once

#include "cli/command.h"

namespace ebb::cli {

Command whyCommand(Flags& program);
Command listCommand(Flags& program);
Command verifyCommand(Flags& program);
Command fixCommand(Flags& program);
Command checkCommand(Flags& program);
Command stuckCommand(Flags& program);
Command topCommand(Flags& program);
Command reportCommand(Flags& program);
Command replayCommand(Flags& program);
Command doctorCommand(Flags& program);
Command explainCommand(Flags& program);
Command staleCommand(Flags& program);
Command cleanCommand(Flags& program);
Command removeBatchResourcesCommand(Flags& program);
Command completionCommand(Flags& program);

// Prints what the last of `words` can be completed to. `words` must not be empty.
void printCompletions(const Flags& program, std::vector<std::string> words);

}  // namespace ebb::cli
