// The stores that all reconcilers share, so that each kind is watched only once.
#pragma once

#include "controller/runtime/agent_liveness.h"
#include "controller/runtime/pod_identities.h"
#include "kube/core.h"
#include "kube/records.h"
#include "kube/watches.h"

namespace ebb::controller {

// Returns the Lease that the leader holds.
inline kube::Ref ownLease(const std::string& ns) { return {kube::kLeases.resource, "ebb-controller", ns}; }

struct Cluster : Immovable {
  Cluster(kube::Client reader, std::string ownNamespace);

  [[nodiscard]] const Clock& clock() const { return client.clock(); }
  // Returns whether a record may be summed up and exported.
  [[nodiscard]] bool counts(const PodTeardown& record) const {
    return identities.accept(record) && !lacksOutage(record);
  }
  [[nodiscard]] bool counts(const ContainerRestart& record) const { return identities.accept(record); }

  kube::Client client;  // for watches and start-up; reconcilers write with the client of their term
  std::string ns;
  ApiConnectivity connectivity{client.clock()};

  kube::Store<kube::Node> nodes{kube::parseNode};
  kube::Store<Pod> pods;                  // indexed by node name
  kube::Store<PodTeardown> podTeardowns;  // by pod UID; indexed by node name
  kube::Store<ContainerRestart> restarts{kube::kRestarts.parse};
  PodIdentities identities{pods};
  kube::Store<NodeTracer> tracers;
  AgentLiveness agents{tracers, connectivity};

  // A reconciler adds its own watches in its constructor. Every kind is listed before any reconciler runs.
  kube::Watches watches;

  // Adds an object ("Kind/name") to status.cleaned in the Node's NodeTeardown. Any thread may call it.
  std::function<void(const std::string& node, const std::string& object)> noteCleaned = [](auto&&...) {};
  // Returns whether the record is about to get the harm NoReadyReplica. Any thread may call it.
  std::function<bool(const PodTeardown&)> lacksOutage = [](auto&&...) { return false; };
};

}  // namespace ebb::controller
