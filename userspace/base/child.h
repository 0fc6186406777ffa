// Runs another program, which may never end.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace ebb {

struct Invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // NAME=value, on top of this process's
  bool interactive = false;              // gets this process's standard input
};

struct Supervision {
  Duration limit;
  // In a process group of its own, what it started is killed with it; but Ctrl-C does not reach it.
  bool ownGroup = true;
  std::stop_token stop;
};

// Its standard output, of up to 1 MiB, if it exits with 0 in time. No shell is involved.
Result<std::string> outputOf(const Invocation& command, const Supervision& supervision);

}  // namespace ebb
