#include "base/output.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <mutex>
#include <optional>

namespace ebb {
namespace {

struct OutputState {
  std::optional<Error> firstError;
  bool lineIsCut = false;
  std::string begunLine;
  size_t begunBytes = 0;
  std::atomic<bool> blocked = false;

  std::mutex statusMutex;
  bool showsStatus = false;
  bool hasWritten = false;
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

constexpr std::string_view kEraseLine = "\r\x1b[K";

void eraseStatusLine(bool forGood) {
  OutputState& state = outputState();
  const std::scoped_lock lock(state.statusMutex);
  if (std::exchange(state.showsStatus, false)) writeFully(STDERR_FILENO, kEraseLine);
  state.hasWritten |= forGood;
}

// A pipe that is writable takes PIPE_BUF bytes without waiting. An error is left for the write to report.
bool awaitWritable(int fd, std::atomic<bool>& blocked) {
  pollfd wanted{.fd = fd, .events = POLLOUT};
  return !(blocked = ::poll(&wanted, 1, blocked ? 0 : 1000) == 0);
}

Error blockedOutput() { return {Fault::System, "cannot write to standard output: nothing reads it"}; }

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
  eraseStatusLine(/*forGood=*/true);
  bool& lineIsCut = outputState().lineIsCut;
  if (lineIsCut && !writeFully(STDOUT_FILENO, "\n").empty()) return noteOutputError();
  const std::string_view rest = writeFully(STDOUT_FILENO, text);
  lineIsCut = !rest.empty() && rest.size() < text.size();
  return rest.empty() ? Result<>() : noteOutputError();
}

Result<> writeLineUnlessBlocked(std::string_view line) {
  OutputState& state = outputState();
  for (bool isThisLine = false; !isThisLine;) {
    if (state.begunBytes == 0) state.begunLine = line;
    isThisLine = state.begunLine == line;
    for (; state.begunBytes < state.begunLine.size(); state.begunBytes += PIPE_BUF) {
      if (!awaitWritable(STDOUT_FILENO, state.blocked)) return blockedOutput();
      if (Result<> written =
              writeOutput(std::string_view(state.begunLine).substr(state.begunBytes, PIPE_BUF));
          !written) {
        state.lineIsCut |= std::exchange(state.begunBytes, 0) > 0;
        return written;
      }
    }
    state.begunBytes = 0;
  }
  return {};
}

Result<> checkOutputIsRead() {
  std::atomic<bool> blocked = outputState().blocked.load();
  return blocked && !awaitWritable(STDOUT_FILENO, blocked) ? blockedOutput() : Result<>();
}

bool canWriteError() {
  static std::atomic<bool> blocked = false;
  return awaitWritable(STDERR_FILENO, blocked);
}

Result<> outputStatus() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) noteOutputError();
  const std::optional<Error>& error = outputState().firstError;
  return error ? Result<>(*error) : Result<>();
}

void writeError(std::string_view text) {
  eraseStatusLine(/*forGood=*/false);
  writeFully(STDERR_FILENO, text);
}

bool showStatusLine(std::string_view text) {
  OutputState& state = outputState();
  const std::scoped_lock lock(state.statusMutex);
  if (state.hasWritten) return false;
  writeFully(STDERR_FILENO, std::string(kEraseLine).append(text));
  state.showsStatus = !text.empty();
  return true;
}

}  // namespace ebb
