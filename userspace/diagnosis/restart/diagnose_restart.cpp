#include "diagnosis/restart/diagnose_restart.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/diagnose.h"
#include "diagnosis/pod/ignore_list.h"

namespace ebb::diagnosis {
namespace {

// The pod's other containers go on, so what fails on their ports is no harm of this restart. Their clients
// still show who called through them.
void keepOwnFailures(Traffic& traffic, const std::string& container) {
  for (PortTraffic& port : traffic.ports) {
    if (port.closedBy == container) continue;
    port = {.number = port.number, .protocol = port.protocol, .activity = port.activity};
    port.activity.failing = false;
  }
}

// A restart has none of the pod's own steps, so they all end with its container.
PodMilestones withoutPodSteps(StopMilestones stop) {
  PodMilestones milestones{std::move(stop)};
  milestones.start = *earliest(milestones.start, milestones.firstAction());
  milestones.processesAlive = !milestones.complete;
  if (milestones.complete) milestones.emptied = milestones.removed = milestones.settled = milestones.end;
  return milestones;
}

// A pod stays in its Services during a restart, so a preStop sleep turns no client away.
void fitAdviceToRestart(const FoundTrigger& found, TeardownStatus& status) {
  const auto fit = [&](auto& finding, bool needsNoRestart) {
    if (!finding.warns() || !finding.remedy) return;
    if (needsNoRestart) {
      finding.remedy = Remedy{RemedyKind::PreventRestart};
    } else if (found.probe != nullptr && found.probe->graceSeconds &&
               finding.remedy->kind == RemedyKind::RaiseGracePeriod) {
      finding.remedy = Remedy{RemedyKind::RaiseProbeGracePeriod};
    }
  };
  for (Cause& cause : status.causes) {
    const bool isOfShutdown = cause.code == Code::SignalIgnored || cause.code == Code::SlowShutdown ||
                              cause.code == Code::KilledAtDeadline;
    fit(cause, found.couldNotStop && isOfShutdown);
  }
  for (Harm& harm : status.harms) {
    const bool cameLate =
        harm.code == HarmCode::ConnectionsRefused || harm.code == HarmCode::DatagramsDropped;
    if (cameLate && harm.facts.durationMs) harm.facts.reason = Reason::WhileDown;
    fit(harm, cameLate || harm.code == HarmCode::ConnectionsReset ||
                  (found.couldNotStop && harm.code != HarmCode::HookFailed));
  }
}

void addTrigger(FoundTrigger found, const std::string& container, PodTeardown::Status& status) {
  status.trigger = nameOf(found.trigger);
  if (found.trigger == RestartTrigger::OomKill)
    std::erase_if(status.causes, [](const Cause& cause) { return cause.code == Code::OomKilled; });
  fitAdviceToRestart(found, status);
  if (found.cause)
    status.causes.insert(status.causes.begin(), std::move(*found.cause))->container = container;
  if (found.harm) status.harms.insert(status.harms.begin(), std::move(*found.harm))->container = container;
}

}  // namespace

std::optional<RestartDiagnosis> diagnoseRestart(const Timeline& timeline, const Timeline& samples,
                                                const ContainerRun& run, BootTime now,
                                                const Thresholds& thresholds) {
  auto stop = restartOf(timeline, samples, run.id, run.name, now);
  if (!stop) return std::nullopt;
  PodMilestones milestones = withoutPodSteps(readContainers(std::move(*stop), timeline, now));
  const ContainerMilestones& container = milestones.containers.front();
  if (container.exited && !container.signalSeen && !container.hookSeen && !container.oomKilled)
    return std::nullopt;
  keepOwnFailures(milestones.clients, run.id);
  keepOwnFailures(milestones.monitors, run.id);

  const Inspections whileRunning =
      takenIn(samples.inspections, container.appeared, container.signalled.value_or(milestones.start));
  FoundTrigger found =
      findTrigger({milestones, run, timeline, whileRunning.last(std::min<size_t>(whileRunning.size(), 2))});
  if (found.probe != nullptr) milestones.probeGraceSeconds = found.probe->graceSeconds;

  const Pod& pod = milestones.last->pod;
  RestartDiagnosis diagnosis{.observed = found.observed,
                             .lastStepAt = container.signalled.value_or(milestones.start),
                             .emptied = container.emptied,
                             .clientsStillFail = milestones.clients.failing()};
  PodTeardown stopped{.spec = specOf(pod, milestones.last->nodeUid),
                      .status = statusOf(milestones, phaseIntervalsOf(milestones), thresholds)};
  stopped.spec.graceSeconds = milestones.graceSeconds();
  addTrigger(std::move(found), run.name, stopped.status);
  IgnoreList(pod).applyTo(stopped.status);
  putIntoWords(stopped.status);
  cutToLimits(stopped);
  ContainerRestart& record = diagnosis.record;
  const WallTime startedAt = stopped.status.startedAt;
  record.spec = {std::move(stopped.spec), run.name};
  record.status = {std::move(stopped.status), 1, startedAt, pod.finished()};
  record.meta = {.name = record.name(), .labels = recordLabelsOf(pod)};
  return diagnosis;
}

}  // namespace ebb::diagnosis
