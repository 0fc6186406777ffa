// Settles what changed while no agent ran: Pods that went, and records that were left open.
#pragma once

#include "agent/node_view.h"
#include "agent/outbox.h"
#include "diagnosis/pod/tracker.h"
#include "tracer/tracer.h"

namespace ebb::agent {

struct RecoveryContext {
  NodeView& node;  // has listed the pods
  const tracer::Tracer& tracer;
  diagnosis::Tracker& tracker;
  Outbox& outbox;
  // Gives the tracker all that the kernel and the watches have said so far, and then these.
  std::function<void(std::vector<Observation>)> observe;
};

Result<std::vector<PodTeardown>> listOpenRecords(const kube::Client& client, const std::string& nodeName);

// No pod may be reviewed between the list of pods and this.
void recover(const RecoveryContext& agent, std::vector<PodTeardown> openInApi);

}  // namespace ebb::agent
