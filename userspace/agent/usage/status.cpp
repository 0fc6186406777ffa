#include "agent/usage/status.h"

#include <nlohmann/json.hpp>

#include "kube/quantity.h"

namespace ebb::usage {
namespace {

Json resourcesOf(Amount amount) {
  return {{"resources", kube::encodeResources({{"cpu", amount.cpu}, {"memory", amount.memory}})}};
}

Json windowOf(const std::string& duration, const std::map<std::string, Amount>& aggregates) {
  Json window{{"duration", duration}};
  for (const auto& [name, amount] : aggregates) window["usage"][name] = resourcesOf(amount);
  return window;
}

Json entryOf(const colocation::Usage& usage, const char* key) {
  Json entry{{"name", usage.name}, {key, resourcesOf(usage.amount)}};
  if (usage.priority != colocation::Priority::None) entry["priority"] = priorityName(usage.priority);
  if (!usage.qos.empty()) entry["qos"] = usage.qos;
  if (!usage.ns.empty()) entry["namespace"] = usage.ns;
  if (!usage.uid.empty()) entry["extensions"][colocation::kPodUidExtension] = usage.uid;
  return entry;
}

Json statusOf(const Summary& summary, WallTime now) {
  Json totals{{"nodeUsage", resourcesOf(summary.node)}, {"systemUsage", resourcesOf(summary.system)}};
  for (const Aggregate& aggregate : summary.aggregates) {
    totals["aggregatedNodeUsages"].push_back(windowOf(aggregate.duration, aggregate.node));
    totals["aggregatedSystemUsages"].push_back(windowOf(aggregate.duration, aggregate.system));
  }
  Json status{{"updateTime", formatSeconds(now)}, {"nodeMetric", std::move(totals)}};
  for (const auto& pod : summary.pods) status["podsMetric"].push_back(entryOf(pod, "podUsage"));
  for (const auto& application : summary.hostApplications)
    status["hostApplicationMetric"].push_back(entryOf(application, "usage"));
  return status;
}

}  // namespace

Result<std::string> writeStatus(const kube::Client& client, const std::string& node,
                                const std::string& version, const Summary& summary) {
  const Json patch{{{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", version}},
                   {{"op", "add"}, {"path", "/status"}, {"value", statusOf(summary, client.clock().wall())}}};
  const json::Document written =
      EBB_TRY(client.jsonPatch({colocation::kNodeMetrics.resource, node, "", "status"}, patch));
  return written["metadata"]["resourceVersion"].string();
}

}  // namespace ebb::usage
