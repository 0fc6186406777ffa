// Defines the built-in Kubernetes kinds, with only the fields that ebbtrace reads.
#pragma once

#include "ebb/api/pod.h"
#include "kube/client.h"
#include "kube/selector.h"

namespace ebb::kube {

struct Node {
  Meta meta;
  StringMap annotations;  // only Koordinator's annotations
  std::vector<std::string> taints;
  Resources capacity;
  Resources allocatable;
  bool unschedulable = false;
  bool ready = false;
  bool silent = false;  // Ready is Unknown, because the kubelet has stopped reporting
};

struct DisruptionBudget {
  Meta meta;
  Selector selector;
  int64_t allowed = 0;
  int64_t healthy = 0;
  int64_t desired = 0;
  bool evictsUnhealthy = false;  // unhealthyPodEvictionPolicy: AlwaysAllow

  [[nodiscard]] bool selects(const Pod& pod) const {
    return pod.meta.ns == meta.ns && selector.matches(pod.meta.labels);
  }
};

struct Lease {
  Meta meta;
  std::string holder;
  std::optional<WallTime> renewedAt;
  int64_t durationSeconds = 0;
};

// Represents an object of any kind when only its metadata is needed.
struct Object {
  Meta meta;
};

Pod parsePod(json::View pod);
Node parseNode(json::View node);
DisruptionBudget parseBudget(json::View budget);
Lease parseLease(json::View lease);
Object parseObject(json::View object);

inline const Kind<Pod> kPods{{"", "v1", "pods", "Pod"}, parsePod};
inline const Kind<Node> kNodes{{"", "v1", "nodes", "Node"}, parseNode};
inline const Kind<DisruptionBudget> kBudgets{{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"},
                                             parseBudget};
inline const Kind<Lease> kLeases{{"coordination.k8s.io", "v1", "leases", "Lease"}, parseLease};

inline constexpr const char* kNodeLeaseNamespace = "kube-node-lease";
// The leader lists its optional features in this annotation of the Lease ebb-controller, with commas.
inline constexpr const char* kFeaturesAnnotation = "ebbtrace.io/features";

}  // namespace ebb::kube
