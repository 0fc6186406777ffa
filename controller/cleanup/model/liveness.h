// Checks whether a machine still runs although its Node was deleted, from its kubelet's Lease and its agent's
// NodeTracer. A missing heartbeat proves nothing, so a heartbeat can only prevent a deletion and never causes
// one.
#pragma once

#include "base/clock.h"
#include "base/json.h"

namespace ebb::cleanup {

struct Heartbeat {
  std::string stamp;  // the timestamp as it was written; empty if there is none
  WallTime expiresAt;
};

struct NodeLiveness {
  Heartbeat lease;
  Heartbeat tracer;

  // Returns how much longer the node counts as alive if it sends no more heartbeats.
  [[nodiscard]] Duration aliveFor(WallTime now) const;
  // Compares only the timestamps' text, so it does not depend on any clock.
  [[nodiscard]] bool renewedSince(const NodeLiveness& earlier) const;
  // Returns text such as "its Lease is still being renewed".
  [[nodiscard]] std::string describe(WallTime now) const;
};

Heartbeat leaseHeartbeat(json::View lease);
Heartbeat tracerHeartbeat(json::View tracer);

}  // namespace ebb::cleanup
