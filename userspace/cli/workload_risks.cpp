#include "cli/workload_risks.h"

#include "cli/histories.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/services.h"

namespace ebb::cli {
namespace {

// Each comparison takes two requests. Beyond this, an earlier revision's findings stand.
constexpr size_t kMaxSpecsCompared = 50;

Result<std::string> podSpecOfRevision(const kube::Client& client, const Pod& pod,
                                      const std::string& revision) {
  const Workload workload = pod.workloadOrSelf();
  const bool isReplicaSet = workload.kind == "Deployment";
  const kube::Resource resource =
      isReplicaSet ? kube::Resource{"apps", "v1", "replicasets", "ReplicaSet"}
                   : kube::Resource{"apps", "v1", "controllerrevisions", "ControllerRevision"};
  const auto object = EBB_TRY(client.get(
      {resource, workload.kind == "StatefulSet" ? revision : workload.name + "-" + revision, pod.meta.ns}));
  return (isReplicaSet ? object.root() : object["data"])["spec"]["template"]["spec"].serialized();
}

template <class T>
std::map<std::string, std::vector<T>> byNamespace(std::vector<T> objects) {
  std::map<std::string, std::vector<T>> groups;
  for (T& object : objects) groups[object.meta.ns].push_back(std::move(object));
  return groups;
}

}  // namespace

Result<std::vector<NodeTracer>> RiskReader::readTracers(const std::string& node) {
  auto tracers = EBB_TRY(listIfAllowed(client_, kube::kNodeTracers, unknowns_,
                                       {.fields = node.empty() ? "" : kube::fieldIs("metadata.name", node)}));
  std::erase_if(tracers, [&](const NodeTracer& each) {
    return client_.clock().wall() - each.status.heartbeatAt >= kAgentAbsentAfter;
  });
  for (const NodeTracer& tracer : tracers) {
    for (const std::string& uid : tracer.status.sampledPods) sampled_[uid];
    for (const DeafContainer& deaf : tracer.status.deaf) sampled_[deaf.pod.uid].push_back(deaf);
  }
  return tracers;
}

void RiskReader::addPod(Pod pod) {
  if (!diagnosis::isRunning(pod)) return;
  Entry& entry = workloads_[historyKeyOf(pod.meta.ns, historyOwnerOf(pod))];
  if (const auto checked = sampled_.find(pod.meta.uid);
      checked != sampled_.end() && pod.meta.createdAt >= entry.sampledCreatedAt) {
    entry.workload.deaf = checked->second;
    entry.sampledRevision = pod.revision();
    entry.sampledCreatedAt = pod.meta.createdAt;
  }
  entry.workload.add(std::move(pod));
}

Result<> RiskReader::readPods(const Subject& subject) {
  // A list that begins again must not count a pod twice.
  const auto before = workloads_;
  const auto add = [&](json::View object) {
    if (Pod pod = kube::parsePod(object); belongsTo(subject, pod)) addPod(std::move(pod));
  };
  EBB_TRY(client_.list({.resource = kube::kPods.resource, .ns = subject.scope(), .protobuf = true}, add,
                       [&] { workloads_ = before; }));
  return {};
}

Result<> RiskReader::addServicesAndBudgets(const std::string& ns) {
  auto services = byNamespace(EBB_TRY(listIfAllowed(client_, kube::kServices, unknowns_, {.ns = ns})));
  auto budgets = byNamespace(EBB_TRY(listIfAllowed(client_, kube::kBudgets, unknowns_, {.ns = ns})));
  for (auto& [key, entry] : workloads_) {
    diagnosis::RunningWorkload& workload = entry.workload;
    const Pod& pod = workload.newest;
    if (const Service* service = diagnosis::serviceForClientsOf(pod, services[pod.meta.ns]))
      workload.service = service->meta.name;
    for (const kube::DisruptionBudget& budget : budgets[pod.meta.ns]) {
      if (!budget.selects(pod)) continue;
      workload.budgets.emplace_back(budget.meta.key(), budget);
      workload.budgetRefuses = budget.allowed == 0 && budget.healthy > 0;
    }
    workload.sampled = entry.sampledCreatedAt && entry.sampledRevision == pod.revision();
    if (!workload.sampled) workload.deaf.clear();
  }
  return {};
}

// `kubectl rollout restart` makes a new revision with the same spec.
bool RiskReader::specDiffers(const Pod& pod, const std::string& earlierRevision) {
  if (earlierRevision.empty() || specsCompared_++ >= kMaxSpecsCompared) return false;
  const auto earlier = podSpecOfRevision(client_, pod, earlierRevision);
  const auto present = podSpecOfRevision(client_, pod, pod.revision());
  return earlier && present && *earlier != *present;
}

Result<std::map<std::string, diagnosis::WorkloadRisks>> RiskReader::finish(const Subject& scope) {
  EBB_TRY(addServicesAndBudgets(scope.scope()));
  std::map<std::string, diagnosis::WorkloadRisks> risks;
  const Result<> listed = eachHistory(client_, scope, [&](const WorkloadHistory& history) {
    const auto entry = workloads_.find(history.meta.key());
    if (entry == workloads_.end()) return;
    const diagnosis::RunningWorkload& workload = entry->second.workload;
    diagnosis::PastStops past = diagnosis::pastStopsOf(history, workload.newest);
    diagnosis::WorkloadRisks& found = risks[entry->first] = diagnosis::risksOf(workload, past);
    if (!past.isEarlier) return;
    // The specs are read only if the answer depends on them.
    past.specDiffers = true;
    diagnosis::WorkloadRisks other = diagnosis::risksOf(workload, past);
    if (other.risks != found.risks && specDiffers(workload.newest, past.totals.revision))
      found = std::move(other);
  });
  if (!listed && !listed.failedWith(Fault::Forbidden)) return listed.error();
  if (!listed) unknowns_.emplace_back("You may not list workloadhistories, so they were not checked.");
  for (const auto& [key, entry] : workloads_) {
    if (!risks.contains(key)) risks[key] = diagnosis::risksOf(entry.workload, {});
  }
  return risks;
}

}  // namespace ebb::cli
