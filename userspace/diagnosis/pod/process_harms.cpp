// Finds hooks that failed, and processes that crashed or were killed before their time.
#include <sys/wait.h>

#include <algorithm>

#include "diagnosis/findings/servers.h"
#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/ignore_list.h"
#include "diagnosis/pod/startup.h"
#include "ebb/bpf/limits.h"

namespace ebb::diagnosis {
namespace {

// Returns 0 if the process exited by itself.
int fatalSignalOf(std::optional<uint32_t> waitStatus) {
  const auto status = static_cast<int>(waitStatus.value_or(0));
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

// SIGQUIT also dumps core, but some images stop on it.
bool isCrash(std::optional<uint32_t> status, const ContainerMilestones& container) {
  const int signal = fatalSignalOf(status);
  return signal != 0 && signal != static_cast<int>(container.signal.number) &&
         (WCOREDUMP(status.value_or(0)) != 0 || ebb_is_fault(signal) != 0);
}

std::optional<Harm> failedHook(const StopMilestones& stop, const ContainerMilestones& container) {
  if (!container.signalSeen) return std::nullopt;
  // A hook that outlasts the container or its grace period is killed, which is no failure of its own.
  if (container.hookSeen && container.hookEnded <= container.signalled &&
      container.hookStatus.value_or(0) != 0) {
    return harmOf(HarmCode::HookFailed, Basis::Observed,
                  {.exitCode = exitCodeOf(container.hookStatus.value_or(0))});
  }
  const Traffic* traffic = stop.traffic;
  if (container.hook.kind == HookKind::HttpGet && traffic != nullptr &&
      traffic->kubeletRefusedPort == container.hook.port &&
      traffic->kubeletRefusedAt >= stop.start - kWatchLag &&
      traffic->kubeletRefusedAt <= container.signalled) {
    return harmOf(HarmCode::HookFailed, Basis::Observed,
                  {.reason = Reason::HookRefused, .ports = std::vector{container.hook.port}});
  }
  // The kubelet runs no hook without a grace period.
  const bool wouldBeSeen = !stop.partial() && !stop.unannounced() && stop.graceSeconds() > 0 &&
                           !awaitsFirstStart(stop.first->pod) && !stop.last->nodeGone;
  if (container.hook.kind != HookKind::Exec || container.hookStarted || container.anyExec || !wouldBeSeen)
    return std::nullopt;
  return harmOf(HarmCode::HookFailed, Basis::Inferred, {Reason::HookNotStarted});
}

std::optional<Harm> crash(const ContainerMilestones& container) {
  const auto crashed = [&](const Process& process, std::optional<uint32_t> status) {
    return harmOf(HarmCode::CrashedOnShutdown, Basis::Observed,
                  {.process = process, .signal = signalName(static_cast<uint32_t>(fatalSignalOf(status)))});
  };
  // A hook can send the signal itself.
  if ((container.signalSeen || container.hookSeen) && isCrash(container.exitStatus, container))
    return crashed(container.main, container.exitStatus);
  for (const KernelEvent* exit : container.childExits) {
    if (isCrash(exit->exitStatus, container))
      return crashed(exit->process.value_or(Process()), exit->exitStatus);
  }
  return std::nullopt;
}

// Children that the pod's owner has named get a harm of their own, so that they hide no other.
std::map<std::string, std::vector<const KernelEvent*>> killedChildrenOf(const ContainerMilestones& container,
                                                                        const IgnoreList& ignored) {
  std::map<std::string, std::vector<const KernelEvent*>> byEntry;
  const BootTime deadline = earliest(container.killed, container.oomKilled).value_or(BootTime::max());
  for (const KernelEvent* exit : container.childExits) {
    if (fatalSignalOf(exit->exitStatus) == SIGKILL && exit->at < deadline &&
        !isHarmlessHelper(exit->process.value_or(Process())))
      byEntry[ignored.entryForProcess(exit->process.value_or(Process()).comm)].push_back(exit);
  }
  return byEntry;
}

Harm childrenKilled(const ContainerMilestones& container, const std::vector<const KernelEvent*>& killed) {
  const KernelEvent& first = *killed.front();
  Facts facts{
      .process = container.main, .child = first.process.value_or(Process()), .count = std::ssize(killed)};
  const auto forward = std::ranges::find(container.forwards, first.pid(), &KernelEvent::pid);
  if (forward != container.forwards.end())
    facts.signal = signalName((*forward)->signal.value_or(container.signal).number);
  if (!container.exited || container.exited > first.at) {
    facts.reason = Reason::WorkerTimeout;
    facts.durationMs = toMillis(first.at - container.signalled.value_or(first.at));
  }
  return harmOf(HarmCode::ChildrenKilled, Basis::Observed, facts);
}

}  // namespace

std::vector<Harm> processHarms(const StopMilestones& stop) {
  std::vector<Harm> harms;
  const IgnoreList ignored(stop.last->pod);
  for (const ContainerMilestones& container : stop.containers) {
    const auto add = [&](std::optional<Harm> harm) {
      if (harm) harms.emplace_back(std::move(*harm)).container = container.name;
    };
    add(failedHook(stop, container));
    add(crash(container));
    for (const auto& [entry, killed] : killedChildrenOf(container, ignored))
      add(childrenKilled(container, killed));
  }
  return harms;
}

}  // namespace ebb::diagnosis
