#include "diagnosis/pod/api_only.h"

#include <algorithm>

#include "diagnosis/causes.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/diagnose.h"
#include "diagnosis/time_attribution.h"

namespace ebb::teardown {
namespace {

// The pod collector marks a pod Failed without asking its node, so the containers' states decide.
bool containersRun(const Pod& pod) { return std::ranges::any_of(pod.containers, &Container::running); }

Cause unseen(std::string_view detail, const char* phase) {
  Cause cause = causeOf(Code::Unexplained, Basis::Inferred, detail, phase);
  cause.fix =
      "Run ebb-agent on the node: only the kernel can tell an ignored signal from a slow shutdown or a stuck "
      "process.";
  return cause;
}

std::optional<Cause> whileStopping(const ApiAccount& account, bool forced, bool overdue) {
  if (account.node == NodeHealth::Gone && containersRun(account.last)) {
    return causeOf(Code::NodeDeletedUndrained, Basis::Inferred, "Its Node was deleted while it ran.");
  }
  if (account.node == NodeHealth::Silent && containersRun(account.last)) return nodeUnreachable();
  if (forced)
    return causeOf(Code::ForceDeletedAlive, Basis::Inferred,
                   "The Pod object was removed while its containers were last seen running.");
  for (const Container& container : account.last.containers) {
    const auto before = std::ranges::find(account.first.containers, container.name, &Container::name);
    if (before == account.first.containers.end() || !before->running || container.exitCode != 137) continue;
    Cause cause =
        container.exitReason == "OOMKilled"
            ? causeOf(Code::OomKilled, Basis::Inferred, "The runtime reports that the OOM killer ended it.")
            : unseen(
                  "It was killed. The API does not show whether it ignored its stop signal or was too slow.",
                  "Shutdown");
    cause.container = container.name;
    return cause;
  }
  if (!overdue) return std::nullopt;
  return unseen("Its containers were slow to be reported as stopped. The API does not show why.", "Shutdown");
}

Cause afterStopping(const ApiAccount& account) {
  const Meta& meta = account.last.meta;
  if (!meta.finalizers.empty() && meta.deletionGraceSeconds == 0)
    return finalizerHolds(meta.finalizers, "The node is done with it");
  if (account.node == NodeHealth::Silent) return nodeUnreachable();
  return unseen(
      "Its containers have stopped, and the kubelet has not finished with it: a volume or a cgroup may be "
      "held.",
      "Api");
}

}  // namespace

PodTeardown diagnoseFromApi(const ApiAccount& account) {
  PodTeardown record{.spec = specOf(account.first, account.nodeUid)};
  PodTeardown::Status& status = record.status;
  status.state = account.gone ? State::Complete : State::InProgress;
  status.startedAt = account.startedAt;
  status.durationMs = std::max<int64_t>(toMillis(account.elapsed), 0);
  status.forced =
      account.gone && account.sawFirstDelete && containersRun(account.last) && !account.first.isStatic();

  const int64_t stopped =
      std::clamp<int64_t>(toMillis(account.finishedAfter.value_or(account.elapsed)), 0, status.durationMs);
  if (stopped > 0) status.phases.push_back({PhaseName::Shutdown, stopped});
  if (stopped < status.durationMs) status.phases.push_back({PhaseName::Api, status.durationMs - stopped});

  Ledger ledger(status);
  auto early = whileStopping(account, status.forced, stopped >= toMillis(kApiOverdue));
  std::optional<Cause> late;
  if (status.durationMs - stopped >= toMillis(kApiOverdue)) late = afterStopping(account);
  // A node that has come back leaves no sign of its outage but the wait, which is the longer of the two.
  if (account.wasUnreachable && account.node == NodeHealth::Heard)
    (2 * stopped >= status.durationMs ? early : late) = nodeUnreachable();
  if (early) ledger.bill(0, stopped, std::move(*early));
  if (late) ledger.bill(stopped, status.durationMs, std::move(*late));
  status.causes = ledger.causes();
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
       .finishedAfter = containersRun(pod) ? std::nullopt : std::optional(Duration::zero()),
       .node = node,
       .nodeUid = nodeUid});
}

}  // namespace ebb::teardown
