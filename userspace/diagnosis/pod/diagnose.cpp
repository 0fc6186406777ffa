#include "diagnosis/pod/diagnose.h"

#include <algorithm>

#include "diagnosis/causes.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/attribution.h"
#include "diagnosis/time_attribution.h"

namespace ebb::teardown {
namespace {

// Rounding moments, and never durations, is what makes the phases add up.
int64_t offsetOf(const Story& story, BootTime moment) {
  return toMillis(std::clamp(moment, story.start, story.end) - story.start);
}

Cause unexplained(const Story& story, PhaseName phase) {
  std::string detail = fmt::format("No evidence accounts for the time in phase {}.", nameOf(phase));
  if (story.lostEvents) {
    detail += " Some of the pod's events were lost.";
  } else if (const std::string& runtime = story.first->pod.runtimeClass; !runtime.empty()) {
    detail += fmt::format(" Runtime class {} may keep its processes from the node's kernel.", runtime);
  } else if (story.partial) {
    detail += " The agent did not see all of this teardown.";
  }
  return causeOf(Code::Unexplained, Basis::Inferred, detail, nameOf(phase));
}

std::vector<Cause> causesOf(const Story& story, const std::vector<Stretch>& stretches,
                            const Thresholds& thresholds, Ledger ledger) {
  std::vector<Claim> claims;
  for (const ContainerStory& container : story.containers) {
    std::ranges::move(containerClaims(story, container, thresholds), std::back_inserter(claims));
  }
  // Where containers overlap, the time belongs to the one that held the pod longest.
  std::ranges::stable_sort(claims, std::greater{},
                           [](const Claim& claim) { return std::pair(claim.cause.has_value(), claim.to); });
  if (auto waiting = orphanClaim(story)) claims.insert(claims.begin(), std::move(*waiting));

  const auto bill = [&](Claim& claim) {
    if (claim.cause)
      ledger.bill(offsetOf(story, claim.from), offsetOf(story, claim.to), std::move(*claim.cause));
  };
  // Force takes the headline, and does not explain why the processes were slow.
  if (auto forced = forceClaim(story)) bill(*forced);
  Ledger explained;
  const auto explain = [&](Claim& claim) {
    explained.take(offsetOf(story, claim.from), offsetOf(story, claim.to));
    bill(claim);
  };
  std::ranges::for_each(claims, explain);
  for (const Stretch& stretch : stretches) {
    const int64_t from = offsetOf(story, stretch.from);
    const int64_t to = offsetOf(story, stretch.to);
    // What is left of Hook, between hooks and sidecars' turns, is the kubelet's and the runtime's time.
    const Duration allowed = stretch.phase == PhaseName::Shutdown ? thresholds.workload : thresholds.platform;
    if (explained.freeIn(from, to) < toMillis(allowed)) continue;
    if (auto held = pastHoldClaim(story, stretch)) explain(*held);
    if (explained.freeIn(from, to) < toMillis(allowed)) continue;
    ledger.bill(from, to, platformCause(story, stretch).value_or(unexplained(story, stretch.phase)));
  }
  return ledger.causes();
}

ContainerStop stopOf(const Story& story, const ContainerStory& container) {
  const auto offset = [&](Moment moment) {
    return moment ? std::optional(offsetOf(story, *moment)) : std::nullopt;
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

PodTeardown::Status statusOf(const Story& story, const std::vector<Stretch>& stretches,
                             const Thresholds& thresholds) {
  PodTeardown::Status status;
  status.state = story.complete ? State::Complete : State::InProgress;
  status.startedAt = after(story.first->wall, story.start - story.first->at);
  status.durationMs = offsetOf(story, story.end);
  for (const Stretch& stretch : stretches) {
    const int64_t millis = offsetOf(story, stretch.to) - offsetOf(story, stretch.from);
    status.phases.push_back({stretch.phase, millis});
  }
  status.causes = causesOf(story, stretches, thresholds, Ledger(status));
  status.evidence = story.partial ? Evidence::Partial : Evidence::Kernel;
  status.processesAlive = story.processesAlive;
  status.forced = story.outlivedItsObject();
  for (const ContainerStory& container : story.containers)
    status.containers.push_back(stopOf(story, container));
  std::ranges::sort(status.containers, {}, [](const ContainerStop& c) {
    return std::tuple(c.signalMs.value_or(INT64_MAX), c.name);
  });
  if (story.stoppedByKubelet())
    status.trigger = story.first->nodeShuttingDown ? "NodeShutdown" : story.first->pod.stopReason;
  return status;
}

}  // namespace

PodTeardown::Spec specOf(const Pod& pod, const std::string& nodeUid) {
  PodTeardown::Spec spec{.pod = {pod.meta.ns, pod.meta.name, pod.meta.uid},
                         .node = {pod.nodeName, nodeUid},
                         .workload = pod.workload,
                         .graceSeconds = pod.meta.deletionGraceSeconds.value_or(0),
                         .requests = pod.requests};
  for (const auto& label : pod.meta.labels.unpacked()) {
    if (label.first.starts_with("quota.scheduling.koordinator.sh/")) spec.quotaLabels.insert(label);
  }
  return spec;
}

std::optional<Diagnosis> diagnose(const Timeline& timeline, BootTime now, const Thresholds& thresholds) {
  const auto story = readStory(timeline, now);
  if (!story) return std::nullopt;
  const auto stretches = stretchesOf(*story);
  Diagnosis diagnosis{{.spec = specOf(story->first->pod, story->first->nodeUid),
                       .status = statusOf(*story, stretches, thresholds)}};
  diagnosis.record.spec.graceSeconds = story->graceSeconds();
  cutToLimits(diagnosis.record);
  if (story->complete || stretches.empty()) return diagnosis;
  diagnosis.overdueAt = stretches.back().from + thresholds.of(stretches.back().phase);
  const bool seemsAlive = !story->gone && story->last->pod.phase == PodPhase::Running;
  if (story->processesAlive == false && story->emptied && seemsAlive && thresholds.exit > 0s)
    diagnosis.exitOverdueAt = *story->emptied + thresholds.exit;
  return diagnosis;
}

}  // namespace ebb::teardown
