// Writes to standard output and standard error. fmt::print would throw if a write failed.
#pragma once

#include "base/result.h"

namespace ebb {

// Without this, a socket could get the descriptor of a closed stream, and its output.
void reserveStandardStreams();

// Writes without a buffer. If an earlier call wrote only a part of its text, this starts a new line first.
// Only one thread may call it.
Result<> writeOutput(std::string_view text);

// Returns the first error of standard output, including what libraries wrote to it.
Result<> outputStatus();

// Ignores a failure, because there is nowhere to report it.
void writeError(std::string_view text);

}  // namespace ebb
