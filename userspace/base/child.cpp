#include "base/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"

namespace ebb {
namespace {

constexpr int kPollEveryMs = 10;

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environmentWith(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    if (std::ranges::none_of(variables, [&](const std::string& set) { return set.starts_with(name); })) {
      variables.emplace_back(inherited);
    }
  }
  return variables;
}

Result<pid_t> spawn(Invocation command, const Fd& output, bool ownGroup) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const Handle<posix_spawn_file_actions_t, ::posix_spawn_file_actions_destroy> ownActions(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  if (!command.interactive)
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // The child must not inherit the signals that StopOnSignal blocked.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  const Handle<posix_spawnattr_t, ::posix_spawnattr_destroy> ownAttributes(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (ownGroup ? POSIX_SPAWN_SETPGROUP : 0));

  auto variables = environmentWith(std::move(command.environment));
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, command.arguments.front().c_str(), &actions, &attributes,
                                   pointersTo(command.arguments).data(), pointersTo(variables).data());
  if (error != 0) return systemError("run " + command.arguments.front(), error);
  return child;
}

// Waits briefly for output, and returns whether it read any. Closes the pipe at end of file.
bool readSome(Fd& pipe, std::string& output) {
  pollfd ready{.fd = pipe.get(), .events = POLLIN};
  if (::poll(&ready, 1, kPollEveryMs) <= 0) return false;
  std::array<char, 16384> buffer;
  const ssize_t size = ::read(pipe.get(), buffer.data(), buffer.size());
  if (size == 0) pipe = Fd();
  if (size > 0) output.append(buffer.data(), static_cast<size_t>(size));
  return size > 0;
}

// Does not reap the child, so that its PID cannot be reused before the caller signals it.
bool hasExited(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

// Reads until the child exits, not until the pipe closes, because a daemon that it started may keep the pipe
// open.
Result<std::string> collect(pid_t child, Fd pipe, const std::string& program,
                            const Supervision& supervision) {
  const BootTime deadline = systemClock().now() + supervision.limit;
  std::string output;
  while (output.size() <= kMiB) {
    const bool exited = hasExited(child);
    if (!readSome(pipe, output) && exited) return output;
    if (supervision.stop.stop_requested()) return fail(Fault::Cancelled, "stopped");
    if (systemClock().now() >= deadline) {
      return fail(Fault::Unavailable, "{} did not finish in {}, and was killed", program,
                  formatDuration(supervision.limit));
    }
  }
  return fail(Fault::Invalid, "the output of {} is over the limit of 1 MiB", program);
}

}  // namespace

Result<std::string> outputOf(const Invocation& command, const Supervision& supervision) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return systemError("make a pipe");
  Fd reader(ends[0]);
  const pid_t child = EBB_TRY(spawn(command, Fd(ends[1]), supervision.ownGroup));
  const std::string& program = command.arguments.front();
  auto output = collect(child, std::move(reader), program, supervision);
  if (!output) ::kill(supervision.ownGroup ? -child : child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (output && WIFSIGNALED(status))
    return fail(Fault::System, "{} died of signal {}", program, WTERMSIG(status));
  if (output && status != 0) return fail(Fault::System, "{} exited with {}", program, WEXITSTATUS(status));
  return output;
}

}  // namespace ebb
