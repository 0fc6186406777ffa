#include "controller/colocation/model/kinds.h"

#include "base/decode.h"
#include "kube/quantity.h"

namespace ebb::colocation {
namespace {

Amount amountIn(json::View usage) { return Amount::of(kube::parseResources(usage["resources"])); }

std::vector<Usage> usagesIn(json::View list, std::string_view key) {
  const auto entries = list.items();
  std::vector<Usage> usages;
  usages.reserve(entries.size());
  for (const json::View entry : entries) {
    usages.push_back({.ns = entry["namespace"].string(),
                      .name = entry["name"].string(),
                      .uid = entry["extensions"][kPodUidExtension].string(),
                      .amount = amountIn(entry[key]),
                      .priority = priorityNamed(entry["priority"].text()),
                      .qos = entry["qos"].string()});
  }
  return usages;
}

// The API server records in managedFields who last set each field.
std::string otherWriterIn(json::View metadata) {
  for (const json::View entry : metadata["managedFields"].items()) {
    if (entry["manager"].text() != "ebb-agent" && entry["fieldsV1"]["f:status"]["f:updateTime"])
      return entry["manager"].string();
  }
  return "";
}

std::optional<Report> reportIn(json::View object) {
  const json::View status = object["status"];
  const json::View totals = status["nodeMetric"];
  const auto at = parseTime(status["updateTime"].text());
  if (!at || !totals) return std::nullopt;
  const Resources node = kube::parseResources(totals["nodeUsage"]["resources"]);
  return Report{.at = *at,
                .node = node.contains("cpu") && node.contains("memory") ? std::optional(Amount::of(node))
                                                                        : std::nullopt,
                .system = amountIn(totals["systemUsage"]),
                .prodReclaimable = amountIn(status["prodReclaimableMetric"]["resource"]),
                .pods = usagesIn(status["podsMetric"], "podUsage"),
                .hostApplications = usagesIn(status["hostApplicationMetric"], "usage"),
                .otherWriter = otherWriterIn(object["metadata"])};
}

}  // namespace

NodeMetric parseNodeMetric(json::View object) {
  return {json::decode<Meta>(object["metadata"]), object["spec"].serialized(), reportIn(object)};
}

NodeSlo parseNodeSlo(json::View object) {
  return {json::decode<Meta>(object["metadata"]), object["spec"].serialized()};
}

ConfigMap parseConfigMap(json::View object) {
  ConfigMap map{json::decode<Meta>(object["metadata"]), json::decode<StringMap>(object["data"])};
  // kubectl puts a file that is not UTF-8 into binaryData. Such a key must count as invalid, not as absent.
  for (const auto& [key, value] : object["binaryData"].members()) map.data.emplace(key, "\xff");
  return map;
}

}  // namespace ebb::colocation
