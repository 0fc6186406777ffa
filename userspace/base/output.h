// Writes to standard output and standard error. fmt::print would throw if a write failed.
#pragma once

#include "base/result.h"

namespace ebb {

// Without this, a socket could get the descriptor of a closed stream, and its output.
void reserveStandardStreams();

// Writes without a buffer. If an earlier call wrote only a part of its text, this starts a new line first.
// Only one thread may call it.
Result<> writeOutput(std::string_view text);

// The same for a program that must not hang. It fails if the reader takes nothing for a second, and then at
// once until it reads again. A line that was begun is finished by the next call.
Result<> writeLineUnlessBlocked(std::string_view line);
// Fails while that is so. Any thread may call it.
Result<> checkOutputIsRead();

// Returns whether standard error can take a line now, with the same patience.
bool canWriteError();

// Returns the first error of standard output, including what libraries wrote to it.
Result<> outputStatus();

// Ignores a failure, because there is nowhere to report it.
void writeError(std::string_view text);

// Shows a line on standard error, which must be a terminal, until the next write erases it. Returns false,
// and shows nothing, once the program has written to standard output. Any thread may call it.
bool showStatusLine(std::string_view text);

}  // namespace ebb
