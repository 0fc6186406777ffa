// Defines Koordinator's kinds, with only the fields that ebbtrace reads.
#pragma once

#include "controller/colocation/model/amount.h"
#include "controller/colocation/model/classes.h"
#include "kube/client.h"

namespace ebb::colocation {

// This key is under `extensions` in a pod's entry. Koordinator's own entries identify a pod only by name.
inline constexpr const char* kPodUidExtension = "ebbtrace.io/pod-uid";

// Holds the usage of a pod or a host application. A host application has no namespace or UID.
struct Usage {
  std::string ns;
  std::string name;
  std::string uid;
  Amount amount;
  Priority priority = Priority::None;
  std::string qos;
};

// This is a NodeMetric's status.
struct Report {
  WallTime at;
  std::optional<Amount> node;  // set only if both CPU and memory were reported
  Amount system;
  Amount prodReclaimable;
  std::vector<Usage> pods;
  std::vector<Usage> hostApplications;
  std::string otherWriter;  // the field manager that wrote it, unless that is ebb-agent
};

struct NodeMetric {
  Meta meta;
  std::string spec;  // JSON
  std::optional<Report> report;
};

struct NodeSlo {
  Meta meta;
  std::string spec;  // JSON
};

struct ConfigMap {
  Meta meta;
  StringMap data;
};

NodeMetric parseNodeMetric(json::View object);
NodeSlo parseNodeSlo(json::View object);
ConfigMap parseConfigMap(json::View object);

inline const kube::Kind<NodeMetric> kNodeMetrics{
    {"slo.koordinator.sh", "v1alpha1", "nodemetrics", "NodeMetric"}, parseNodeMetric};
inline const kube::Kind<NodeSlo> kNodeSlos{{"slo.koordinator.sh", "v1alpha1", "nodeslos", "NodeSLO"},
                                           parseNodeSlo};
inline const kube::Kind<ConfigMap> kConfigMaps{{"", "v1", "configmaps", "ConfigMap"}, parseConfigMap};

}  // namespace ebb::colocation
