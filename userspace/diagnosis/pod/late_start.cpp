#include "diagnosis/pod/late_start.h"

#include <algorithm>
#include <csignal>

#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

// The API's times are whole seconds.
constexpr Duration kApiPrecision = 1s;

// A probe also enters the container, but does not stay from the deletion on.
bool runsHook(const StopMilestones& stop, const ContainerMilestones& container, const Thread& main) {
  return container.hook.kind == HookKind::Exec &&
         std::ranges::any_of(stop.inspections.front().threads, [&](const Thread& thread) {
           return thread.container == container.id && thread.role == Role::Entry &&
                  thread.process.pid != main.process.pid && thread.startedAt >= stop.start - kApiPrecision &&
                  thread.startedAt < stop.start + kWatchLag + 2 * kApiPrecision;
         });
}

// Returns whether the signal is due, nothing kept the node from sending it, and the process's state fits.
bool mustHaveBeenSignalled(const StopMilestones& stop, const ContainerMilestones& container,
                           const Signal& signal, BootTime due) {
  const Inspection& look = stop.inspections.front();
  const BootTime deadline = stop.start + std::chrono::seconds(stop.graceSeconds()) + kMinGrace + kWatchLag;
  return look.at >= due && look.at < deadline && signal.fate != Fate::Fatal &&
         container.hook.kind != HookKind::HttpGet && !awaitsFirstStart(stop.first->pod) &&
         look.seesSharedDaemons() && std::ranges::all_of(look.daemons, [](const Daemon& daemon) {
           return daemon.state == DaemonState::Running;
         });
}

}  // namespace

void startAtDeleteRequest(const Timeline& timeline, StopMilestones& stop) {
  const PodSeen& first = *stop.first;
  const auto requestedAt = first.pod.meta.deletionRequestedAt();
  if (!first.late || !requestedAt || stop.unannounced()) return;
  // The boot clock has no time before the boot.
  const auto age = std::clamp<WallTime::duration>(
      first.wall - *requestedAt, 0s, std::chrono::floor<WallTime::duration>(first.at.time_since_epoch()));
  const BootTime requested = first.at - age;
  if (stop.firstAction().value_or(BootTime::max()) > requested + kApiPrecision + kWatchLag)
    stop.start = std::min(stop.start, requested);
  if (std::ranges::any_of(timeline.events, [&](const KernelEvent& e) {
        return e.container.empty() && (e.kind == EventKind::Created || e.at < requested - kApiPrecision);
      }))
    return;
  stop.firstLook = first.at;
  const auto read = std::ranges::lower_bound(timeline.occupancy, first.at, {}, &Occupancy::at);
  if (read != timeline.occupancy.end()) stop.firstLook = read->at;
}

void inferEarlierSteps(const StopMilestones& stop, const Container* spec, ContainerMilestones& container) {
  const Thread* main =
      stop.inspections.empty() ? nullptr : mainThreadOf(stop.inspections.front(), container.id);
  if (main == nullptr) return;
  const Signal signal = forecastStop(*main, spec);
  const bool killed = hasSignal(main->pending, SIGKILL);
  const bool shown = killed || main->exiting || hasSignal(main->pending, signal.number);
  if (!shown && runsHook(stop, container, *main)) {
    container.hookStarted = stop.start;
    return;
  }
  const BootTime due =
      stop.start + std::chrono::seconds(std::min(container.hook.sleepSeconds, stop.graceSeconds()));
  if (!shown && !mustHaveBeenSignalled(stop, container, signal, due)) return;
  container.signalled = shown ? stop.start : due;
  if (container.signalled > stop.start) container.hookStarted = stop.start;
  container.signal = signal;
  container.main = main->process;
  if (killed) container.killed = stop.start;
  if (main->exiting && main->state != ThreadState::Zombie) container.exited = stop.start;
}

}  // namespace ebb::diagnosis
