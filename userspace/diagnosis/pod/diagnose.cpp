#include "diagnosis/pod/diagnose.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/advice.h"
#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/ignore_list.h"
#include "diagnosis/pod/pod_causes.h"
#include "diagnosis/pod/severity.h"
#include "diagnosis/pod/traffic.h"

namespace ebb::diagnosis {
namespace {

ContainerStop describeStop(const PodMilestones& milestones, const ContainerMilestones& container) {
  const auto offset = [&](Moment moment) {
    return moment ? std::optional(offsetOf(milestones, *moment)) : std::nullopt;
  };
  ContainerStop stop{.name = container.name,
                     .process = container.main.comm,
                     .killMs = offset(container.killed),
                     .exitMs = offset(container.exited)};
  if (container.signalSeen) {
    stop.signal = signalName(container.signal.number);
    stop.fate = container.signal.fate;
    stop.signalMs = offset(container.signalled);
  }
  if (container.exitStatus) stop.exitCode = exitCodeOf(*container.exitStatus);
  return stop;
}

std::string nameOfTrigger(const Stop& stop) {
  if (!stop.byKubelet()) return "Deletion";
  if (stop.trigger == Trigger::Completion) return "Completion";
  if (stop.trigger == Trigger::NodeShutdown) return "NodeShutdown";
  return (stop.first->pod.stopReason.empty() ? stop.last : stop.first)->pod.stopReason.unpacked();
}

}  // namespace

PodTeardown::Status statusOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                             const Thresholds& thresholds) {
  PodTeardown::Status status;
  status.state = milestones.complete ? State::Complete : State::InProgress;
  status.startedAt = after(milestones.first->wall, milestones.start - milestones.first->at);
  status.durationMs = offsetOf(milestones, milestones.end);
  for (const PhaseInterval& interval : intervals) {
    const int64_t millis = offsetOf(milestones, interval.to) - offsetOf(milestones, interval.from);
    status.phases.push_back({interval.phase, millis});
  }
  status.causes = causesOf(milestones, intervals, thresholds, TimeAttributor(status));
  status.evidence = Evidence::Kernel;
  status.processesAlive = milestones.processesAlive;
  if (milestones.processesAlive == false) status.mayStart = !milestones.cannotStart;
  status.mountedVolumes = milestones.mountedVolumes;
  status.forced = milestones.outlivedItsObject();
  for (const ContainerMilestones& container : milestones.containers)
    status.containers.push_back(describeStop(milestones, container));
  std::ranges::sort(status.containers, {}, [](const ContainerStop& c) {
    return std::tuple(c.signalMs.value_or(INT64_MAX), c.name);
  });
  status.trigger = nameOfTrigger(milestones);
  if (milestones.byKubelet())
    status.reason =
        std::max(milestones.first->pod.stopMessage.unpacked(), milestones.last->pod.stopMessage.unpacked());
  status.traffic = summarizeTraffic(milestones);
  for (const auto detect : {connectionHarms, callHarms, processHarms, workHarms})
    std::ranges::move(detect(milestones), std::back_inserter(status.harms));
  if (auto harm = networkNotReleased(milestones)) status.harms.push_back(std::move(*harm));
  for (const Gap gap : milestones.gaps) addGap(status, gap);
  for (const Gap gap : connectionGaps(milestones)) addGap(status, gap);
  if (const auto expected = expectedShutdownOf(milestones.last->pod); !expected)
    status.annotationError = expected.error().message;
  sharpenAdvice(milestones, status);
  IgnoreList(milestones.last->pod).applyTo(status);
  putIntoWords(status);
  return status;
}

PodTeardown::Spec specOf(const Pod& pod, const std::string& nodeUid) {
  return {.pod = PodRef::of(pod),
          .node = {pod.nodeName, nodeUid},
          .workload = pod.workload,
          .graceSeconds = pod.meta.deletionGraceSeconds.value_or(0),
          .requests = pod.requests,
          .quotaLabels = pod.meta.labels.unpacked("quota.scheduling.koordinator.sh/"),
          .revision = pod.revision()};
}

Labels recordLabelsOf(const Pod& pod) {
  const StringMap own = pod.meta.labels.unpacked();
  if (own.size() > kMaxPerRecord) return {};
  StringMap labels{{kPodLabelsCopiedLabel, "true"}};
  for (const auto& [key, value] : own) labels[recordLabelFor(key)] = value;
  return Labels(labels);
}

std::optional<Diagnosis> diagnose(const Timeline& timeline, BootTime now, const Thresholds& thresholds) {
  auto stop = podStopOf(timeline);
  if (!stop) return std::nullopt;
  const auto milestones = readPod(readContainers(std::move(*stop), timeline, now), timeline, now);
  if (!milestones) return std::nullopt;
  const auto intervals = phaseIntervalsOf(*milestones);
  Diagnosis diagnosis{milestones->name,
                      {.spec = specOf(milestones->first->pod, milestones->first->nodeUid),
                       .status = statusOf(*milestones, intervals, thresholds)}};
  diagnosis.record.spec.graceSeconds = milestones->graceSeconds();
  cutToLimits(diagnosis.record);
  diagnosis.routine =
      milestones->trigger == Trigger::Completion && !isDeleting(*milestones->last) &&
      std::ranges::all_of(diagnosis.record.status.causes, &std::string::empty, &Cause::container);
  if (milestones->complete || intervals.empty()) return diagnosis;
  diagnosis.overdueAt = overdueTimeOf(*milestones, intervals, thresholds);
  diagnosis.awaitsKubelet = milestones->gone && diagnosis.record.status.mayStart == true;
  const bool seemsAlive = !milestones->gone && !milestones->last->pod.finished();
  if (thresholds.exit > 0s && diagnosis.awaitsKubelet) diagnosis.quotaRecordAt = milestones->gone;
  if (thresholds.exit > 0s && seemsAlive && diagnosis.record.status.stoppedForGood())
    diagnosis.quotaRecordAt = *std::max(milestones->emptied, milestones->cannotStart) + thresholds.exit;
  return diagnosis;
}

}  // namespace ebb::diagnosis
