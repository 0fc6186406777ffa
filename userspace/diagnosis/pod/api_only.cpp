#include "diagnosis/pod/api_only.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/gaps.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/diagnose.h"
#include "diagnosis/pod/ignore_list.h"
#include "diagnosis/time_attribution.h"
#include "ebb/api/drainers.h"

namespace ebb::diagnosis {
namespace {

Cause inferredFromApi(Code code, Reason reason, std::string_view culprit = "") {
  return causeOf(code, Basis::Inferred, {reason}, culprit);
}

std::optional<Cause> whileStopping(const ApiObservations& seen, bool forced, bool overdue) {
  if (seen.node == NodeHealth::Gone && seen.last.containersRun() && !seen.first.evicted())
    return inferredFromApi(Code::NodeDeletedUndrained, Reason::ApiShowsNoNode);
  if (seen.node == NodeHealth::Silent && seen.last.containersRun()) return nodeUnreachable();
  if (forced) return inferredFromApi(Code::ForceDeletedAlive, Reason::ApiShowsRunning);
  for (const Container& container : seen.last.containers) {
    const auto before = std::ranges::find(seen.first.containers, container.name, &Container::name);
    if (before == seen.first.containers.end() || !before->running || container.exitCode != 137) continue;
    Cause cause = container.exitReason == "OOMKilled"
                      ? inferredFromApi(Code::OomKilled, Reason::ApiShowsOomKill)
                      : inferredFromApi(Code::Unexplained, Reason::ApiShowsKill, "Shutdown");
    cause.container = container.name;
    return cause;
  }
  if (!overdue) return std::nullopt;
  return inferredFromApi(Code::Unexplained, Reason::ApiShowsLateStop, "Shutdown");
}

Cause afterStopping(const ApiObservations& seen) {
  const Meta& meta = seen.last.meta;
  if (!meta.finalizers.empty() && seen.last.nodeName.empty())
    return finalizerHolds(meta.finalizers, Reason::NeverScheduled);
  if (!meta.finalizers.empty() && meta.deletionGraceSeconds == 0) return finalizerHolds(meta.finalizers);
  if (seen.node == NodeHealth::Silent) return nodeUnreachable();
  return inferredFromApi(Code::Unexplained, Reason::ApiShowsLateCleanup, "Api");
}

}  // namespace

PodTeardown diagnoseFromApi(const ApiObservations& seen) {
  PodTeardown record{.meta = {.labels = recordLabelsOf(seen.first)},
                     .spec = specOf(seen.first, seen.nodeUid)};
  PodTeardown::Status& status = record.status;
  status.state = seen.gone ? State::Complete : State::InProgress;
  status.startedAt = seen.startedAt;
  status.durationMs = std::max<int64_t>(toMillis(seen.elapsed), 0);
  status.forced = seen.gone && seen.sawFirstDelete && seen.last.containersRun() && !seen.first.isStatic() &&
                  !(seen.node == NodeHealth::Gone && seen.first.evicted());
  if (seen.last.nodeName.empty()) {
    status.processesAlive = status.mayStart = false;
    status.mountedVolumes.emplace();
  } else {
    addGap(status, Gap::NoAgent);
    addGap(status, Gap::NotCounted);
  }

  const int64_t stopped =
      std::clamp<int64_t>(toMillis(seen.finishedAfter.value_or(seen.elapsed)), 0, status.durationMs);
  if (stopped > 0) status.phases.push_back({PhaseName::Shutdown, stopped});
  if (stopped < status.durationMs) status.phases.push_back({PhaseName::Api, status.durationMs - stopped});

  if (seen.node == NodeHealth::Gone && seen.leftOnPurpose && seen.last.meta.finalizers.empty()) {
    status.forced = false;
    cutToLimits(record);
    return record;
  }
  TimeAttributor attributor(status);
  auto early =
      whileStopping(seen, status.forced, stopped >= toMillis(kApiOverdue + seen.first.longestSleep()));
  std::optional<Cause> late;
  if (status.durationMs - stopped >= toMillis(kApiOverdue)) late = afterStopping(seen);
  // After a node recovers, only the delay shows its outage. Attribute the longer of the two phases to it,
  // unless a finalizer explains that one.
  if (seen.wasUnreachable && seen.node != NodeHealth::Gone) {
    const bool held = late && late->code == Code::Finalizer;
    (held || 2 * stopped >= status.durationMs ? early : late) = nodeUnreachable();
  }
  if (early) attributor.attribute(0, stopped, std::move(*early));
  if (late) attributor.attribute(stopped, status.durationMs, std::move(*late));
  status.causes = attributor.causes();
  IgnoreList(seen.last).applyTo(status);
  putIntoWords(status);
  cutToLimits(record);
  return record;
}

PodTeardown diagnoseFromApi(const Pod& pod, NodeHealth node, const std::string& nodeUid, WallTime now) {
  const WallTime requested = pod.meta.deletionRequestedAt().value_or(now);
  return diagnoseFromApi(
      {.first = pod,
       .last = pod,
       .startedAt = requested,
       .elapsed = now - requested,
       .finishedAfter = pod.containersRun() ? std::nullopt : std::optional(Duration::zero()),
       .node = node,
       .nodeUid = nodeUid,
       .leftOnPurpose = ebb::isLeftOnPurpose(pod, kKubectl)});
}

}  // namespace ebb::diagnosis
