// Handles what changed while no agent was running: Pods that were removed, and records that were left open.
#pragma once

#include "agent/node_view.h"
#include "agent/outbox.h"
#include "diagnosis/pod/tracker.h"
#include "tracer/tracer.h"

namespace ebb::agent {

struct RecoveryContext {
  NodeView& node;  // must have listed the pods
  const tracer::Tracer& tracer;
  diagnosis::Tracker& tracker;
  Outbox& outbox;
  // Passes all pending kernel and watch events to the tracker, followed by these observations.
  std::function<void(std::vector<Observation>)> observe;
};

Result<std::vector<PodTeardown>> listOpenRecords(const kube::Client& client, const std::string& nodeName);

// The caller must not review any pod between listing the pods and this call.
void recover(const RecoveryContext& agent, std::vector<PodTeardown> openInApi);

}  // namespace ebb::agent
