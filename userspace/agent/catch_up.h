// Settles what changed while no agent ran: Pods that went, and records that were left open.
#pragma once

#include "agent/node_view.h"
#include "agent/outbox.h"
#include "teardown/tracker.h"
#include "tracer/tracer.h"

namespace ebb::agent {

struct Successor {
  kube::Client client;
  NodeView& node;  // has listed the pods
  const tracer::Tracer& tracer;
  teardown::Tracker& tracker;
  Outbox& outbox;
  // Gives the tracker all that the kernel and the watches have said so far, and then these.
  std::function<void(std::vector<Observation>)> observe;
};

Result<> catchUp(const Successor& agent);

}  // namespace ebb::agent
