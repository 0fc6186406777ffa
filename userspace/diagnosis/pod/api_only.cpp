#include "diagnosis/pod/api_only.h"

#include <algorithm>

#include "diagnosis/causes.h"
#include "diagnosis/limits.h"
#include "diagnosis/node/drainers.h"
#include "diagnosis/pod/diagnose.h"
#include "diagnosis/time_attribution.h"

namespace ebb::diagnosis {
namespace {

Cause unseen(std::string_view detail, const char* phase) {
  Cause cause = causeOf(Code::Unexplained, Basis::Inferred, detail, phase);
  cause.fix =
      "Run ebb-agent on the node. Only the kernel shows whether a process ignored its signal, was slow to "
      "shut down, or was stuck.";
  return cause;
}

std::optional<Cause> whileStopping(const ApiObservations& seen, bool forced, bool overdue) {
  if (seen.node == NodeHealth::Gone && seen.last.containersRun()) {
    return causeOf(Code::NodeDeletedUndrained, Basis::Inferred, "The Node was deleted before the pod.");
  }
  if (seen.node == NodeHealth::Silent && seen.last.containersRun()) return nodeUnreachable();
  if (forced)
    return causeOf(Code::ForceDeletedAlive, Basis::Inferred,
                   "The Pod object was removed while its status showed running containers.");
  for (const Container& container : seen.last.containers) {
    const auto before = std::ranges::find(seen.first.containers, container.name, &Container::name);
    if (before == seen.first.containers.end() || !before->running || container.exitCode != 137) continue;
    Cause cause =
        container.exitReason == "OOMKilled"
            ? causeOf(Code::OomKilled, Basis::Inferred, "The runtime reports that it was OOM-killed.")
            : unseen(
                  "It was killed. The API does not show whether it ignored its stop signal or was too slow.",
                  "Shutdown");
    cause.container = container.name;
    return cause;
  }
  if (!overdue) return std::nullopt;
  return unseen("The API does not show why the containers were reported as stopped so late.", "Shutdown");
}

Cause afterStopping(const ApiObservations& seen) {
  const Meta& meta = seen.last.meta;
  if (!meta.finalizers.empty() && seen.last.nodeName.empty())
    return finalizerHolds(meta.finalizers, "The pod never had a node");
  if (!meta.finalizers.empty() && meta.deletionGraceSeconds == 0)
    return finalizerHolds(meta.finalizers, "The kubelet has finished its cleanup");
  if (seen.node == NodeHealth::Silent) return nodeUnreachable();
  return unseen(
      "The containers have stopped, but the kubelet has not finished its cleanup. A volume or a cgroup may "
      "still be in use.",
      "Api");
}

}  // namespace

PodTeardown diagnoseFromApi(const ApiObservations& seen) {
  PodTeardown record{.meta = {.labels = recordLabelsOf(seen.first)},
                     .spec = specOf(seen.first, seen.nodeUid)};
  PodTeardown::Status& status = record.status;
  status.state = seen.gone ? State::Complete : State::InProgress;
  status.startedAt = seen.startedAt;
  status.durationMs = std::max<int64_t>(toMillis(seen.elapsed), 0);
  status.forced = seen.gone && seen.sawFirstDelete && seen.last.containersRun() && !seen.first.isStatic();
  if (seen.last.nodeName.empty()) status.processesAlive = false;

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
  auto early = whileStopping(seen, status.forced, stopped >= toMillis(kApiOverdue));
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
       .leftOnPurpose = isLeftOnPurpose(pod, kKubectl)});
}

}  // namespace ebb::diagnosis
