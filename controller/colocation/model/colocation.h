// Reads colocation-config, which sets how usage is measured and how much unused capacity is offered.
#pragma once

#include "controller/colocation/model/per_node.h"
#include "kube/core.h"

namespace ebb::colocation {

inline constexpr const char* kWithoutPageCache = "usageWithoutPageCache";

struct Windows {
  std::vector<std::string> durations{"5m0s", "10m0s", "30m0s"};

  static void fields(auto& self, auto&& field) { field("durations", self.durations); }
};

// This is a NodeMetric's spec.metricCollectPolicy.
struct CollectPolicy {
  int64_t meanSeconds = 300;
  int64_t reportSeconds = 60;
  Windows windows;
  std::string memory = kWithoutPageCache;

  static void fields(auto& self, auto&& field) {
    field("aggregateDurationSeconds", self.meanSeconds);
    field("reportIntervalSeconds", self.reportSeconds);
    field("nodeAggregatePolicy", self.windows);
    field("nodeMemoryCollectPolicy", self.memory);
  }
};

struct Strategy {
  bool enable = false;
  CollectPolicy collect;
  int64_t cpuReclaimPercent = 60;
  int64_t memoryReclaimPercent = 65;
  std::string cpuPolicy = "usage";
  std::string memoryPolicy = "usage";
  int64_t degradeMinutes = 15;
  int64_t updateSeconds = 300;
  double diffThreshold = 0.1;
  std::optional<int64_t> batchCpuCapPercent;
  std::optional<int64_t> batchMemoryCapPercent;
  int64_t midCpuCapPercent = 100;
  int64_t midMemoryCapPercent = 100;
  int64_t midUnallocatedPercent = 0;
  std::string midMode;
  int64_t midStaticCpuPercent = 0;
  int64_t midStaticMemoryPercent = 0;

  static void fields(auto& self, auto&& field) {
    field("metricAggregateDurationSeconds", self.collect.meanSeconds);
    field("metricReportIntervalSeconds", self.collect.reportSeconds);
    field("metricAggregatePolicy", self.collect.windows);
    field("metricMemoryCollectPolicy", self.collect.memory);
    field("cpuReclaimThresholdPercent", self.cpuReclaimPercent);
    field("memoryReclaimThresholdPercent", self.memoryReclaimPercent);
    field("cpuCalculatePolicy", self.cpuPolicy);
    field("memoryCalculatePolicy", self.memoryPolicy);
    field("degradeTimeMinutes", self.degradeMinutes);
    field("updateTimeThresholdSeconds", self.updateSeconds);
    field("resourceDiffThreshold", self.diffThreshold);
    field("batchCPUThresholdPercent", self.batchCpuCapPercent);
    field("batchMemoryThresholdPercent", self.batchMemoryCapPercent);
    field("midCPUThresholdPercent", self.midCpuCapPercent);
    field("midMemoryThresholdPercent", self.midMemoryCapPercent);
    field("midReclaimMode", self.midMode);
    field("midStaticCPUReservedPercent", self.midStaticCpuPercent);
    field("midStaticMemoryReservedPercent", self.midStaticMemoryPercent);
    EBB_FIELDS(enable, midUnallocatedPercent);
  }
};

// Returns `count` times `unit`, limited to ten years so that adding it to a time cannot overflow.
Duration timesOf(int64_t count, Duration unit);

class ColocationConfig {
 public:
  static constexpr const char* kKey = "colocation-config";

  explicit ColocationConfig(bool enabledByDefault);

  // Empty text means the defaults. An error changes nothing.
  Result<Warnings> load(std::string_view text);
  // Returns false until a load has succeeded. Until then, the defaults may not be what the operator wants.
  [[nodiscard]] bool known() const { return known_; }

  // Includes the overrides in the node's annotation and labels. A node can turn `enable` off, but cannot turn
  // it on if it is off for the cluster.
  [[nodiscard]] Strategy strategyFor(const kube::Node& node) const;
  [[nodiscard]] CollectPolicy collectPolicyFor(const kube::Node& node) const;

 private:
  [[nodiscard]] Strategy merged(const kube::Node& node) const;

  Strategy defaults_;
  PerNode<Strategy> strategies_;
  bool known_ = false;
};

// Applies the node's annotation and labels, and returns a warning for each one that is invalid.
Warnings applyOverrides(const kube::Node& node, Strategy& strategy);

}  // namespace ebb::colocation
