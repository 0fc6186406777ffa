#include "agent/recovery.h"

#include "diagnosis/open_record.h"

namespace ebb::agent {
namespace {

using PodsByUid = std::map<std::string, std::shared_ptr<const Pod>, std::less<>>;

// Returns a removal for each pod that is in the journal but no longer in the API.
std::vector<Observation> missedDeletions(const RecoveryContext& agent, const PodsByUid& listed) {
  std::vector<Observation> views;
  for (const std::string& uid : agent.tracker.known()) {
    const std::vector<PodSeen>& seen = agent.tracker.timeline(uid)->views;
    if (seen.empty()) continue;
    const PodSeen& last = seen.back();
    agent.node.assumeUid(last.nodeUid);
    if (!last.gone && last.at < agent.node.listedAt() && !listed.contains(last.pod.meta.uid))
      views.emplace_back(agent.node.observationOf(last.pod, /*isGone=*/true, /*late=*/true));
  }
  return views;
}

// A record in the outbox replaces the API's version, because it is newer.
std::map<std::string, PodTeardown> openRecords(std::vector<PodTeardown> inApi, const Outbox& outbox) {
  std::ranges::move(outbox.records(), std::back_inserter(inApi));
  std::map<std::string, PodTeardown> newest;
  for (PodTeardown& record : inApi) {
    record.meta = {.labels = Labels(record.meta.labels.unpacked(kPodLabelPrefix))};
    const std::string uid = record.spec.pod.uid;
    newest[uid] = std::move(record);
  }
  std::erase_if(newest, [](const auto& entry) { return entry.second.status.complete(); });
  return newest;
}

// Continues or closes an open record, because the controller does not close it while this agent runs. `pod`
// is null if the Pod was removed.
void takeOver(const RecoveryContext& agent, PodTeardown record, const Pod* pod) {
  const std::string uid = pod != nullptr ? pod->cgroupUid() : record.spec.pod.uid;
  const bool hasCgroup = agent.tracer.occupancy(uid).exists;
  // The agent lost its state for this pod, but the pod's cgroup still exists.
  if (pod == nullptr && hasCgroup && !agent.tracker.open().contains(uid))
    agent.observe({agent.node.observationOf(record.spec.toPod(), /*isGone=*/true, /*late=*/true)});

  if (agent.tracker.open().contains(uid)) {
    if (agent.tracker.timeline(uid)->events.empty()) {
      agent.tracker.inherit(uid, std::move(record));
    } else {
      agent.tracker.forceRecord(uid);
    }
    return;
  }
  // The pod's Node exists again, so the controller will delete this record.
  if (pod != nullptr && record.status.trigger == "Deletion") return;
  // A pod that a node shutdown interrupted can run again afterwards.
  const bool mayRun = pod != nullptr && !pod->finished();
  record.status.processesAlive = mayRun ? std::nullopt : std::optional(false);
  diagnosis::closeUnseen(record.status);
  agent.outbox.put(record);
}

}  // namespace

Result<std::vector<PodTeardown>> listOpenRecords(const kube::Client& client, const std::string& nodeName) {
  return client.list(kube::kPodTeardowns,
                     {.labels = kube::aboutNode(nodeName) + "," + kube::inState(State::InProgress)});
}

void recover(const RecoveryContext& agent, std::vector<PodTeardown> openInApi) {
  for (const PodTeardown& record : openInApi) agent.outbox.noteOpen(kube::nameFor(record));

  PodsByUid listed;
  for (const auto& pod : agent.node.pods()) listed[pod->meta.uid] = pod;
  agent.observe({});
  agent.observe(missedDeletions(agent, listed));
  for (auto& [uid, record] : openRecords(std::move(openInApi), agent.outbox))
    takeOver(agent, std::move(record), valueOf(listed, uid).get());
}

}  // namespace ebb::agent
