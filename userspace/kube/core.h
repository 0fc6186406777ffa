// Defines the built-in Kubernetes kinds, with only the fields that ebbtrace reads.
#pragma once

#include "ebb/api/budget.h"
#include "ebb/api/node.h"
#include "ebb/api/pod.h"
#include "ebb/api/service.h"
#include "kube/client.h"
#include "kube/selector.h"

namespace ebb::kube {

using ebb::Node;

struct DisruptionBudget : BudgetStatus {
  Meta meta;
  Selector selector;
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
VolumeAttachment parseAttachment(json::View attachment);
PersistentVolume parseVolume(json::View volume);
NodeClaim parseNodeClaim(json::View claim);
DisruptionBudget parseBudget(json::View budget);
Service parseService(json::View service);
Lease parseLease(json::View lease);
Object parseObject(json::View object);

inline const Kind<Pod> kPods{{"", "v1", "pods", "Pod"}, parsePod};
inline const Kind<Node> kNodes{{"", "v1", "nodes", "Node"}, parseNode};
inline const Kind<Object> kNamespaces{{"", "v1", "namespaces", "Namespace"}, parseObject};
inline const Kind<DisruptionBudget> kBudgets{{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"},
                                             parseBudget};
inline const Kind<VolumeAttachment> kAttachments{
    {"storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment"}, parseAttachment};
inline const Kind<PersistentVolume> kVolumes{{"", "v1", "persistentvolumes", "PersistentVolume"},
                                             parseVolume};
inline const Kind<NodeClaim> kNodeClaims{{"karpenter.sh", "v1", "nodeclaims", "NodeClaim"}, parseNodeClaim};
inline const Kind<Service> kServices{{"", "v1", "services", "Service"}, parseService};
inline const Kind<Lease> kLeases{{"coordination.k8s.io", "v1", "leases", "Lease"}, parseLease};

inline constexpr const char* kNodeLeaseNamespace = "kube-node-lease";
// The leader lists its optional features in this annotation of the Lease ebb-controller, with commas.
inline constexpr const char* kFeaturesAnnotation = "ebbtrace.io/features";

}  // namespace ebb::kube
