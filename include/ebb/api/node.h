// Defines the parts of a Node that ebbtrace reads, and of the objects that take part in its removal.
// kube/core.cpp parses them.
#pragma once

#include "ebb/api/meta.h"

namespace ebb {

struct Node {
  Meta meta;
  StringMap annotations;  // only those of Koordinator and of drainers
  std::vector<std::string> taints;
  Resources capacity;
  Resources allocatable;
  std::vector<std::string> volumesInUse;  // the kubelet has not unstaged these
  bool unschedulable = false;
  bool ready = false;
  bool silent = false;  // Ready is Unknown, because the kubelet has stopped reporting
};

struct VolumeAttachment {
  Meta meta;
  std::string node;
  std::string volume;  // the PersistentVolume
  std::string driver;
  std::string detachError;
};

struct PersistentVolume {
  Meta meta;
  std::string claim;  // as namespace/name
  std::string handle;
};

// This is Karpenter's object for a machine.
struct NodeClaim {
  Meta meta;
  std::string node;
  std::optional<Duration> gracePeriod;  // the longest that a drain may take
  std::optional<WallTime> deadline;     // set when the drain has begun
  bool pastVolumes = false;             // it no longer waits for volumes
};

}  // namespace ebb
