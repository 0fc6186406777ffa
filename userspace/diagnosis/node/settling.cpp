#include "diagnosis/node/settling.h"

#include <algorithm>

#include "diagnosis/workload/outage.h"

namespace ebb::diagnosis {
namespace {

bool recordMayStillCome(const DrainedPod& pod, const Episode& episode, const NodeFacts& facts) {
  const auto record = facts.recordOf(pod.pod.uid);
  if (record && isSettled(*record)) return false;
  // Without an agent, the controller closes an open record, and writes one for a pod that it saw leave.
  const auto isThisPod = [&](const NodePod& seen) { return seen.pod.uid == pod.pod.uid; };
  if (!facts.hasAgent && !record && std::ranges::none_of(facts.pods, isThisPod)) return false;
  // An agent with --record=notable sends nothing for a healthy pod, and none can send during an outage.
  const std::chrono::milliseconds end(pod.endMs.value_or(episode.record.status.durationMs));
  return facts.now - std::max<BootTime>(episode.start + end, facts.connectedSince) < kAwaitRecordFor;
}

}  // namespace

bool isSettled(const PodTeardown& record) {
  return record.status.complete() && !record.status.awaitsClients() && !awaitsReplica(record.status);
}

bool isSettled(const NodeTeardown& record) {
  const auto awaitsRecord = [](const DrainedPod& pod) { return pod.awaitsRecord == true; };
  return record.status.complete() && std::ranges::none_of(record.status.pods, awaitsRecord);
}

void joinPodRecords(Episode& episode, const NodeFacts& facts) {
  // This comes first, because a record can arrive between the two steps.
  for (DrainedPod& pod : episode.record.status.pods) {
    if (pod.awaitsRecord && !recordMayStillCome(pod, episode, facts)) pod.awaitsRecord.reset();
  }
  explain(episode.record.status, facts, episode.start);
}

}  // namespace ebb::diagnosis
