// Computes a node's teardown from its last record and the current state of the cluster. This code does no
// I/O.
#pragma once

#include <functional>
#include <memory>

#include "diagnosis/pod/api_only.h"

namespace ebb::diagnosis {

struct Episode {
  NodeTeardown record;
  BootTime start;  // on this process's clock
};

// Describes a pod that a drain would evict. It is on the node, or was removed from it recently.
struct NodePod {
  PodRef pod;
  std::optional<BootTime> deletedAt;
  std::optional<BootTime> goneAt;
  std::optional<Cause> blocked;  // set if a disruption budget would refuse its eviction now
  bool evicted = false;          // through the Eviction API
};

struct NodeFacts {
  NodeRef node;                           // with its last UID, if it is gone
  NodeHealth health = NodeHealth::Heard;  // Silent only if its agent is also absent
  std::string cordon;                     // "Cordon" or an autoscaler's taint; empty if schedulable
  BootTime cordonedAt;
  std::optional<BootTime> deletedAt;  // set if the Node has or had a deletionTimestamp
  std::optional<BootTime> goneAt;
  std::vector<std::string> finalizers;
  std::vector<NodePod> pods;
  std::function<std::shared_ptr<const PodTeardown>(const std::string& podUid)> recordOf;
  BootTime now;
  WallTime wall;
};

// The Cluster Autoscaler starts its evictions 5 s after it sets this taint. Karpenter sets its own taint
// minutes ahead, and starts them when it deletes the Node.
inline constexpr std::string_view kDrainingTaint = "ToBeDeletedByClusterAutoscaler";

// Returns the node's current episode: `latest` brought up to date, a new episode, or nothing.
std::optional<Episode> advance(std::optional<Episode> latest, const NodeFacts& facts);

// Marks the critical path and fills in the causes, from the phases and the pods' own records.
void explain(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start);

// Returns whether something delays an open episode now. A pod that was deleted by hand from a cordoned node
// opens an episode too, but its causes delay nothing after the pod is gone.
bool isOverdue(const NodeTeardown::Status& status);

}  // namespace ebb::diagnosis
