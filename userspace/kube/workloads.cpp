#include "kube/workloads.h"

#include "base/decode.h"

namespace ebb::kube {
namespace {

int64_t countIn(json::View view) { return view.integer().value_or(0); }

Rollout parseReplicas(json::View object) {
  const json::View status = object["status"];
  const int64_t generation = countIn(object["metadata"]["generation"]);
  return {.meta = json::decode<Meta>(object["metadata"]),
          .generation = generation,
          .observed = countIn(status["observedGeneration"]) >= generation,
          .desired = object["spec"]["replicas"].integer().value_or(1),
          .updated = countIn(status["updatedReplicas"]),
          .outdated = countIn(status["replicas"]) - countIn(status["updatedReplicas"]),
          .available = countIn(status["availableReplicas"])};
}

bool updatesOnDelete(json::View object) {
  return object["spec"]["updateStrategy"]["type"].text() == "OnDelete";
}

Rollout parseStatefulSet(json::View object) {
  Rollout rollout = parseReplicas(object);
  rollout.outdated -= countIn(object["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
  if (updatesOnDelete(object)) rollout.outdated = 0;
  return rollout;
}

Rollout parseDaemonSet(json::View object) {
  const json::View status = object["status"];
  Rollout rollout = parseReplicas(object);
  rollout.desired = countIn(status["desiredNumberScheduled"]);
  rollout.updated = countIn(status["updatedNumberScheduled"]);
  rollout.outdated = updatesOnDelete(object) ? 0 : rollout.desired - rollout.updated;
  rollout.available = countIn(status["numberAvailable"]);
  return rollout;
}

}  // namespace

const std::vector<WorkloadKind>& workloadKinds() {
  static const std::vector<WorkloadKind> kAll{
      {{"apps", "v1", "deployments", "Deployment"}, parseReplicas},
      {{"apps", "v1", "statefulsets", "StatefulSet"}, parseStatefulSet},
      {{"apps", "v1", "daemonsets", "DaemonSet"}, parseDaemonSet},
      {{"batch", "v1", "jobs", "Job"}},
      {{"batch", "v1", "cronjobs", "CronJob"}},
  };
  return kAll;
}

const WorkloadKind* workloadKindNamed(std::string_view kind) {
  const auto found = std::ranges::find_if(
      workloadKinds(), [&](const WorkloadKind& each) { return each.resource.kind == kind; });
  return found == workloadKinds().end() ? nullptr : &*found;
}

}  // namespace ebb::kube
