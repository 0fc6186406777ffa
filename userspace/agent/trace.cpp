#include "agent/trace.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/encode.h"
#include "base/output.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/wording.h"
#include "tracer/tracer.h"

namespace ebb::agent {
namespace {

using diagnosis::named;

std::string describeFate(const Signal& signal) {
  switch (signal.fate) {
    case Fate::Ignored:
      return signal.disposition == Disposition::Ignore ? "ignored" : "ignored (no handler)";
    case Fate::Handled:
      return signal.disposition == Disposition::Handler ? "handled" : "handled, by sigwait";
    case Fate::TooLate:
      return "already exiting";
    default:
      return lowercase(nameOf(signal.fate));
  }
}

std::string describeStatus(uint32_t status) {
  const auto raw = static_cast<int>(status);
  if (WIFSIGNALED(raw)) return "died of " + diagnosis::signalName(static_cast<uint32_t>(WTERMSIG(raw)));
  return fmt::format("exited with {}", WEXITSTATUS(raw));
}

Result<> print(const KernelEvent& event, WallTime time, bool asJson) {
  if (asJson) {
    Json line = json::encode(event);
    line["time"] = formatMicros(time);
    return writeOutput(json::dump(line) + "\n");
  }
  const std::string line =
      fmt::format("{}  {:36}  {:12}  {:11}  {}", formatMicros(time).substr(11, 15), event.podUid,
                  event.container.empty() ? "-" : event.container, nameOf(event.kind), describe(event));
  return writeOutput(fmt::format("{}\n", trimmed(line)));
}

}  // namespace

std::string describe(const KernelEvent& event) {
  if (event.probed) return fmt::format("port {}: {}", event.probed->number, nameOf(event.probed->result));
  if (!event.process) return "";
  std::string process = named(*event.process);
  if (event.exitStatus) return fmt::format("{} {}", process, describeStatus(*event.exitStatus));
  if (!event.signal) return process;
  const Signal& signal = *event.signal;
  return fmt::format("{}{} to {}: {}{}", diagnosis::signalName(signal.number),
                     signal.sender ? " from " + named(*signal.sender) : "", process, describeFate(signal),
                     signal.child ? "; it has a child, " + named(*signal.child) : "");
}

Result<> runTrace(tracer::Options options, bool asJson, const std::stop_token& stop) {
  options.pinRoot.clear();
  options.verbose = true;
  const Clock& clock = systemClock();
  const auto tracer = EBB_TRY(tracer::Tracer::start(options, clock));
  std::vector<KernelEvent> events = tracer->poll();
  // Do not print events for the cgroups that existed before tracing started.
  std::set<std::pair<std::string, BootTime>> found;
  std::erase_if(events, [&](const KernelEvent& event) {
    if (event.kind == EventKind::Found) found.emplace(event.container, event.at);
    return found.contains({event.container, event.at});
  });
  const auto pods = std::ranges::count(tracer->cgroups(), "", &tracer::KnownCgroup::container);
  fmt::print(stderr, "ready: tracing {} on cgroup {}; Ctrl-C stops\n",
             counted(static_cast<size_t>(pods), "pod"), tracer->hierarchy().description());
  if (!asJson)
    EBB_TRY(writeOutput(fmt::format("{:15}  {:36}  {:12}  EVENT\n", "TIME (UTC)", "POD", "CONTAINER")));

  for (uint64_t lost = 0;; events = tracer->poll()) {
    for (const KernelEvent& event : events)
      EBB_TRY(print(event, after(clock.wall(), event.at - clock.now()), asJson));
    if (const uint64_t before = std::exchange(lost, tracer->losses().total()); lost > before) {
      fmt::print(stderr, "{} lost; a larger --ring-kib or --max-cgroups may help\n",
                 counted(lost - before, "event"));
    }
    tracer->forget([](const tracer::KnownCgroup& /*cgroup*/) { return false; });
    if (stop.stop_requested()) return {};
    // Most events do not wake the reader, so poll with a short timeout.
    pollfd source{tracer->fd(), POLLIN, 0};
    ::poll(&source, 1, 100);
  }
}

}  // namespace ebb::agent
