#include "diagnosis/restart/trigger.h"

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

// The kubelet acts on a changed spec within this time.
constexpr Duration kSpecChangeLag = 1min;

// The kernel fails a charge that does not fit, so the usage stays a little below the limit.
bool isAtLimit(const MemoryUse& use) { return use.limit > 0 && use.usage >= use.limit - use.limit / 16; }

FoundTrigger oomKill(const RestartEvidence& evidence) {
  const KernelEvent& kill = *evidence.cgroup().first(
      EventKind::OomKill, [&](const KernelEvent& e) { return e.at == evidence.container().oomKilled; });
  Facts facts{.reason = Reason::OutOfMemory, .process = kill.process.value_or(evidence.container().main)};
  if (const auto& memory = kill.memory) {
    if (memory->victim > 0) facts.bytes = memory->victim;
    if (isAtLimit(memory->container)) {
      std::tie(facts.reason, facts.limit) = std::tuple(Reason::ContainerMemory, memory->container.limit);
    } else if (isAtLimit(memory->pod)) {
      std::tie(facts.reason, facts.limit) = std::tuple(Reason::PodMemory, memory->pod.limit);
    } else if (memory->container.usage > 0) {
      facts.reason = Reason::NodeMemory;
    }
  }
  return {.trigger = RestartTrigger::OomKill,
          .cause = causeOf(Code::OomKilled, Basis::Observed, facts),
          .observed = true,
          .couldNotStop = true};
}

// The kubelet reports a container as running, and probes it, only after its postStart hook has succeeded.
std::optional<FoundTrigger> failedPostStart(const RestartEvidence& evidence) {
  const Container* spec = evidence.cgroup().spec;
  if (evidence.run.ran || spec->postStart == HookKind::None) return std::nullopt;
  // The runtime's own helpers enter the container too, but before its main process.
  const KernelEvent* main = evidence.cgroup().first(
      EventKind::Exec, [&](const KernelEvent& e) { return e.pid() == evidence.container().main.pid; });
  const KernelEvent* hook = evidence.cgroup().first(EventKind::Exec, [&](const KernelEvent& e) {
    return main != nullptr && e.role == Role::Entry && e.at > main->at && e.pid() != main->pid();
  });
  const KernelEvent* exit = evidence.cgroup().first(EventKind::Exit, [&](const KernelEvent& e) {
    return hook != nullptr && e.pid() == hook->pid() && e.at <= evidence.stop.start;
  });
  if (exit != nullptr && exit->exitStatus == 0U) return std::nullopt;
  Facts facts{.reason = Reason::PostStartFailed};
  if (exit != nullptr) facts.exitCode = exitCodeOf(exit->exitStatus.value_or(0));
  return FoundTrigger{
      .trigger = RestartTrigger::PostStartHook,
      .harm = harmOf(HarmCode::HookFailed, exit != nullptr ? Basis::Observed : Basis::Inferred, facts),
      .observed = exit != nullptr,
      .couldNotStop = true};
}

}  // namespace

FoundTrigger findTrigger(const RestartEvidence& evidence) {
  const ContainerMilestones& container = evidence.container();
  const ContainerRun& run = evidence.run;
  if (container.oomKilled && !container.signalSeen && !container.hookSeen) return oomKill(evidence);
  if (run.afterSandbox) return {};
  if (auto hook = failedPostStart(evidence)) return *hook;
  // The Pod may not show yet that the startup probe has passed, so the liveness probe is tried too.
  std::optional<FoundTrigger> best;
  for (const bool started : {run.started, true}) {
    const Probe* probe = evidence.stop.last->pod.restartingProbeOf(run.name, started);
    auto found = probe == nullptr ? std::nullopt : explainProbe(evidence, *probe);
    if (found && (found->observed || started == run.started) && !(best && best->observed))
      best = std::move(found);
  }
  const bool specChanged = run.specChangedAt >= evidence.stop.start - kSpecChangeLag;
  return best && (best->observed || !specChanged) ? *best : FoundTrigger();
}

}  // namespace ebb::diagnosis
