// Which nodes have a living agent. A heartbeat's own timestamp is from another machine's clock, so
// silence is timed from when this process saw its NodeTracer change.
#pragma once

#include "controller/runtime/api_connectivity.h"
#include "ebb/api/records.h"
#include "kube/store.h"

namespace ebb::controller {

class AgentLiveness : Immovable {
 public:
  AgentLiveness(kube::Store<NodeTracer>& tracers, const ApiConnectivity& connectivity);

  // How much longer the node's agent counts as present if it says no more; zero once it is absent.
  [[nodiscard]] Duration presentFor(const std::string& node) const;
  [[nodiscard]] bool absent(const std::string& node) const { return presentFor(node) == Duration::zero(); }

 private:
  const ApiConnectivity& connectivity_;
  mutable std::mutex mutex_;
  std::map<std::string, BootTime> seenAt_;
};

}  // namespace ebb::controller
