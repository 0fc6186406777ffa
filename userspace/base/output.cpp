#include "base/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <optional>

namespace ebb {
namespace {

struct OutputState {
  std::optional<Error> firstError;
  bool lineIsCut = false;
};

OutputState& outputState() {
  static OutputState state;
  return state;
}

// Returns what it could not write. `errno` then says why.
std::string_view writeFully(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) break;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  return text;
}

Error noteOutputError() {
  Error error = systemError("write to standard output");
  // Callers take NotFound and Forbidden for replies of the API server.
  error.fault = Fault::System;
  if (!outputState().firstError) outputState().firstError = error;
  return error;
}

}  // namespace

void reserveStandardStreams() {
  // open returns the lowest free descriptor. A write to it fails, as it would if the stream stayed closed.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) < 0) return;  // NOLINT(*-cloexec-open)
  }
}

Result<> writeOutput(std::string_view text) {
  bool& lineIsCut = outputState().lineIsCut;
  if (lineIsCut && !writeFully(STDOUT_FILENO, "\n").empty()) return noteOutputError();
  const std::string_view rest = writeFully(STDOUT_FILENO, text);
  lineIsCut = !rest.empty() && rest.size() < text.size();
  return rest.empty() ? Result<>() : noteOutputError();
}

Result<> outputStatus() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) noteOutputError();
  const std::optional<Error>& error = outputState().firstError;
  return error ? Result<>(*error) : Result<>();
}

void writeError(std::string_view text) { writeFully(STDERR_FILENO, text); }

}  // namespace ebb
