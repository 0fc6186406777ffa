#include "cli/verification_facts.h"

#include "cli/histories.h"
#include "diagnosis/node/drainers.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/services.h"
#include "kube/workloads.h"

namespace ebb::cli {
namespace {

// Returns the workload and its rollout, by the key of its history.
Result<std::map<std::string, std::pair<Workload, Rollout>>> rolloutsOf(const kube::Client& client,
                                                                       const Subject& subject) {
  std::map<std::string, std::pair<Workload, Rollout>> rollouts;
  const bool isOne = subject.kind == Subject::Kind::Workload;
  if (subject.kind == Subject::Kind::Pod || subject.kind == Subject::Kind::Node) return rollouts;
  for (const auto& [resource, parse] : kube::workloadKinds()) {
    if (parse == nullptr || (isOne && resource.kind != subject.resource.kind)) continue;
    const kube::Query query{.ns = subject.scope(),
                            .fields = isOne ? kube::fieldIs("metadata.name", subject.name) : ""};
    for (const Rollout& rollout : EBB_TRY(client.list(kube::Kind<Rollout>{resource, parse}, query))) {
      const Workload workload{resource.kind, rollout.meta.name};
      rollouts[historyKeyOf(rollout.meta.ns, workload)] = {workload, rollout};
    }
  }
  return rollouts;
}

// A workload counts as behind a Service unless its pods and the Services show that it is not.
Result<> findServices(const kube::Client& client, const Subject& subject,
                      diagnosis::VerificationFacts& facts) {
  std::optional<std::vector<Service>> services;
  for (diagnosis::WorkloadFacts& workload : facts.workloads) {
    if (diagnosis::totalsSince(workload.history, facts.from).probePorts.empty()) continue;
    if (!services) services = EBB_TRY(client.list(kube::kServices, {.ns = subject.scope()}));
    workload.behindService =
        workload.pods.empty() || diagnosis::serviceForClientsOf(workload.pods.front(), *services) != nullptr;
  }
  return {};
}

Result<> findDrains(const kube::Client& client, const Subject& subject, Duration since,
                    diagnosis::VerificationFacts& facts) {
  facts.nodes = EBB_TRY(nodeRecordsOf(client, subject, since));
  if (!facts.nodes.empty()) return {};
  const auto node = EBB_TRY(getIfThere(client, kube::kNodes, subject.name));
  if (!node || !diagnosis::cordonOf(*node).empty()) facts.unrecordedDrain = subject.name;
  return {};
}

}  // namespace

Result<diagnosis::VerificationFacts> readVerificationFacts(const kube::Client& client, const Subject& subject,
                                                           Duration since) {
  diagnosis::VerificationFacts facts;
  // A drain's record is read first, so that no record of its pods is older.
  if (subject.kind == Subject::Kind::Node) EBB_TRY(findDrains(client, subject, since, facts));
  const auto rollouts = EBB_TRY(rolloutsOf(client, subject));
  std::vector<Pod> pods = EBB_TRY(podsOf(client, subject));
  SubjectHistories found = EBB_TRY(historiesOf(client, subject, since, pods, ReadRecords::IfNeeded));
  facts.from = periodStart(client, since);
  facts.now = after(facts.from, since);

  // A selector stands for the whole workloads of its pods.
  const bool selects = subject.kind == Subject::Kind::Selector;
  for (const Pod& pod : pods) historyIn(found, pod.meta.ns, historyOwnerOf(pod));
  if (selects) pods = EBB_TRY(client.list(kube::kPods, {.ns = subject.ns, .protobuf = true}));
  for (const auto& [key, each] : rollouts) {
    if (!selects) historyIn(found, each.second.meta.ns, each.first);
  }
  std::map<std::string, std::vector<Pod>> podsByKey;
  for (Pod& pod : pods) podsByKey[historyKeyOf(pod.meta.ns, historyOwnerOf(pod))].push_back(std::move(pod));
  for (auto& [key, history] : found.byKey) {
    facts.workloads.push_back({rollouts.contains(key) ? std::optional(rollouts.at(key).second) : std::nullopt,
                               std::move(podsByKey[key]), std::move(history), found.whole,
                               /*behindService=*/false, subject.kind != Subject::Kind::Node});
  }
  EBB_TRY(findServices(client, subject, facts));
  return facts;
}

}  // namespace ebb::cli
