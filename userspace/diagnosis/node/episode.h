// A node's teardown, advanced from its last record and the present state of the cluster. Pure.
#pragma once

#include <functional>
#include <memory>

#include "diagnosis/pod/api_only.h"

namespace ebb::diagnosis {

struct Episode {
  NodeTeardown record;
  BootTime start;  // on this process's clock
};

// A pod that a drain would evict, and that is on the node or has just left it.
struct NodePod {
  PodRef pod;
  std::optional<BootTime> deletedAt;
  std::optional<BootTime> goneAt;
  std::optional<Cause> blocked;  // by a disruption budget, were it evicted now
};

struct NodeFacts {
  NodeRef node;                           // with its last UID, if it is gone
  NodeHealth health = NodeHealth::Heard;  // Silent only if its agent is too
  std::string cordon;                     // "Cordon" or an autoscaler's taint; empty if it takes pods
  BootTime cordonedAt;
  std::optional<BootTime> deletedAt;  // it has, or had, a deletion timestamp
  std::optional<BootTime> goneAt;
  std::vector<std::string> finalizers;
  std::vector<NodePod> pods;
  std::function<std::shared_ptr<const PodTeardown>(const std::string& podUid)> recordOf;
  BootTime now;
  WallTime wall;
};

// The node's latest episode as it should now stand: `latest` advanced, a new one, or none.
std::optional<Episode> advance(std::optional<Episode> latest, const NodeFacts& facts);

// Marks the critical path and fills in the causes, from the phases and the pods' own records.
void explain(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start);

}  // namespace ebb::diagnosis
