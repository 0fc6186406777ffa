// Runs another program with a time limit.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace ebb {

struct Invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // NAME=value, added to this process's environment
  bool interactive = false;              // gets this process's standard input
};

struct Supervision {
  Duration limit;
  // If the child has its own process group, its descendants are killed with it, but Ctrl-C does not reach it.
  bool ownGroup = true;
  std::stop_token stop;
};

// Returns the program's standard output (at most 1 MiB) if it exits with status 0 in time. It uses no shell.
Result<std::string> outputOf(const Invocation& command, const Supervision& supervision);

}  // namespace ebb
