// Collects what the API shows about a node's teardown. The controller fills it from its stores, and `ebb`
// from requests.
#pragma once

#include <functional>
#include <memory>

#include "diagnosis/node/drainers.h"
#include "diagnosis/pod/api_only.h"

namespace ebb::diagnosis {

// Describes a pod that the drainer evicts. It is on the node, or was removed from it recently.
struct NodePod {
  PodRef pod;
  std::optional<BootTime> deletedAt;
  std::optional<BootTime> goneAt;  // or when the drainer stopped waiting for it
  // This is set if it has opted out, or a disruption budget would refuse its eviction now. For a deleted
  // pod, it says what the drainer overrode.
  std::optional<Cause> blocked;
  bool evicted = false;  // through the Eviction API
  int group = 0;         // see Drainer::groupOf
  bool leftBehind = false;
  std::optional<Workload> workload;
};

// Holds the times at which the API showed each step of a pod's deletion.
struct PodDeletion {
  BootTime deletedAt;
  std::optional<BootTime> finishedAt;
  std::optional<BootTime> goneAt;
};

struct AttachedVolume {
  VolumeAttachment attachment;
  bool inUse = false;          // the kubelet has not unstaged it
  std::string holder;          // words for a pod on the node that uses it
  bool heldOnPurpose = false;  // the drainer leaves that pod
};

struct NodeFacts {
  NodeRef node;                           // with its last UID, if it is gone
  NodeHealth health = NodeHealth::Heard;  // Silent only if its agent is also absent
  std::string cordon;                     // see cordonOf
  BootTime cordonedAt;
  std::optional<BootTime> deletedAt;  // set if the Node has or had a deletionTimestamp
  std::optional<BootTime> goneAt;
  std::vector<std::string> finalizers;
  std::vector<NodePod> pods;
  std::function<std::shared_ptr<const PodTeardown>(const std::string& podUid)> recordOf;
  BootTime now;
  WallTime wall;
  const Drainer* drainer = &kKubectl;
  bool silent = false;  // its kubelet has stopped reporting
  std::optional<NodeClaim> claim;
  std::vector<AttachedVolume> volumes;
  bool hasAgent = false;
  BootTime connectedSince;  // when the latest outage of the API ended

  void setNode(const Node& object);

  // Adds a pod that is not being deleted. `budget` is the cause if a disruption budget protects it.
  void addStayingPod(const Pod& pod, std::optional<Cause> budget);
  // `pod` is the first version that has a deletion timestamp.
  void addLeavingPod(const Pod& pod, const PodDeletion& seen, const std::optional<Cause>& budget = {});

  // `volume` is null if it could not be read. `onNode` are the pods that remain.
  void addVolume(const VolumeAttachment& attachment, const PersistentVolume* volume, const Node& object,
                 const std::vector<std::shared_ptr<const Pod>>& onNode);
};

}  // namespace ebb::diagnosis
