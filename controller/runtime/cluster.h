// What every reconciler reads, watched once.
#pragma once

#include "controller/runtime/agent_liveness.h"
#include "kube/core.h"
#include "kube/records.h"
#include "kube/watches.h"

namespace ebb::controller {

struct Cluster : Immovable {
  // `writer` refuses to write unless this process leads; `reader` is for the watches.
  Cluster(kube::Client writer, const kube::Client& reader, std::string ownNamespace);

  [[nodiscard]] const Clock& clock() const { return client.clock(); }

  kube::Client client;
  std::string ns;
  ApiConnectivity connectivity{client.clock()};

  kube::Store<kube::Node> nodes{kube::parseNode};
  kube::Store<Pod> pods;                  // indexed by node name
  kube::Store<PodTeardown> podTeardowns;  // by pod UID; indexed by node name
  kube::Store<NodeTracer> tracers;
  AgentLiveness agents{tracers, connectivity};

  // Jobs add their own from their constructors. All are listed before any job runs.
  kube::Watches watches;

  // Tells the Node's teardown that something was removed after it, as "Kind/name". Any thread.
  std::function<void(const std::string& node, const std::string& object)> noteCleaned = [](auto&&...) {};
};

}  // namespace ebb::controller
