// Tracks which nodes have a live agent. A heartbeat's timestamp comes from another machine's clock, so the
// time-out starts when this process sees the NodeTracer change.
#pragma once

#include "controller/runtime/api_connectivity.h"
#include "ebb/api/records.h"
#include "kube/store.h"

namespace ebb::controller {

class AgentLiveness : Immovable {
 public:
  AgentLiveness(kube::Store<NodeTracer>& tracers, const ApiConnectivity& connectivity);

  // Returns how much longer the node's agent counts as present without another heartbeat, or zero.
  [[nodiscard]] Duration presentFor(const std::string& node) const;
  [[nodiscard]] bool absent(const std::string& node) const { return presentFor(node) == Duration::zero(); }

 private:
  const ApiConnectivity& connectivity_;
  mutable std::mutex mutex_;
  std::map<std::string, BootTime> seenAt_;
};

}  // namespace ebb::controller
