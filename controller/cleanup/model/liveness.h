// Signs that a machine lives though its Node is gone: its kubelet's Lease, and its agent's NodeTracer.
// Their absence proves nothing, so a pulse can only ever stop a deletion.
#pragma once

#include "base/clock.h"
#include "base/json.h"

namespace ebb::cleanup {

struct Heartbeat {
  std::string stamp;  // as its writer put it; empty if there is none
  WallTime expiresAt;
};

struct NodeLiveness {
  Heartbeat lease;
  Heartbeat tracer;

  // How much longer the node counts as alive if it says no more.
  [[nodiscard]] Duration aliveFor(WallTime now) const;
  // Needs no clock at all.
  [[nodiscard]] bool renewedSince(const NodeLiveness& earlier) const;
  // "its Lease is still being renewed", and so on.
  [[nodiscard]] std::string describe(WallTime now) const;
};

Heartbeat leaseHeartbeat(json::View lease);
Heartbeat tracerHeartbeat(json::View tracer);

}  // namespace ebb::cleanup
