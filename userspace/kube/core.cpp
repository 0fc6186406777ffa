#include "kube/core.h"

#include "base/decode.h"
#include "ebb/api/drainers.h"
#include "kube/quantity.h"

namespace ebb::kube {

using json::decode;
using json::View;

Node parseNode(View node) {
  const View spec = node["spec"];
  const View status = node["status"];
  Node parsed{.meta = decode<Meta>(node["metadata"]),
              .capacity = parseResources(status["capacity"]),
              .allocatable = parseResources(status["allocatable"]),
              .volumesInUse = decode<std::vector<std::string>>(status["volumesInUse"]),
              .unschedulable = spec["unschedulable"].isTrue()};
  for (const auto& [key, value] : node["metadata"]["annotations"].members()) {
    if (key.starts_with("node.koordinator.sh/") || isOfDrainer(key))
      parsed.annotations.emplace(key, value.text());
  }
  for (const View taint : spec["taints"].items()) parsed.taints.push_back(taint["key"].string());
  for (const View condition : status["conditions"].items()) {
    if (condition["type"].text() != "Ready") continue;
    parsed.ready = condition["status"].text() == "True";
    parsed.silent = condition["status"].text() == "Unknown";
  }
  return parsed;
}

VolumeAttachment parseAttachment(View attachment) {
  const View spec = attachment["spec"];
  return {decode<Meta>(attachment["metadata"]), spec["nodeName"].string(),
          spec["source"]["persistentVolumeName"].string(), spec["attacher"].string(),
          attachment["status"]["detachError"]["message"].string()};
}

PersistentVolume parseVolume(View volume) {
  const View claim = volume["spec"]["claimRef"];
  return {decode<Meta>(volume["metadata"]), keyOf(claim["namespace"].string(), claim["name"].string()),
          volume["spec"]["csi"]["volumeHandle"].string()};
}

NodeClaim parseNodeClaim(View claim) {
  NodeClaim parsed{
      .meta = decode<Meta>(claim["metadata"]),
      .node = claim["status"]["nodeName"].string(),
      .gracePeriod = parseDuration(claim["spec"]["terminationGracePeriod"].text()),
      .deadline =
          parseTime(claim["metadata"]["annotations"]["karpenter.sh/nodeclaim-termination-timestamp"].text())};
  for (const View condition : claim["status"]["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    parsed.pastVolumes |=
        condition["status"].text() == "True" && (type == "VolumesDetached" || type == "InstanceTerminating");
  }
  return parsed;
}

DisruptionBudget parseBudget(View budget) {
  const View status = budget["status"];
  return {{.allowed = decode<int64_t>(status["disruptionsAllowed"]),
           .healthy = decode<int64_t>(status["currentHealthy"]),
           .desired = decode<int64_t>(status["desiredHealthy"]),
           .expected = decode<int64_t>(status["expectedPods"])},
          decode<Meta>(budget["metadata"]),
          Selector::parse(budget["spec"]["selector"]).value_or(Selector()),
          budget["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow"};
}

Service parseService(View service) {
  Service parsed{decode<Meta>(service["metadata"]), decode<StringMap>(service["spec"]["selector"])};
  for (const View port : service["spec"]["ports"].items()) parsed.portNames.push_back(port["name"].string());
  return parsed;
}

Lease parseLease(View lease) {
  const View spec = lease["spec"];
  return {.meta = decode<Meta>(lease["metadata"]),
          .holder = spec["holderIdentity"].string(),
          .renewedAt = parseTime(spec["renewTime"].text()),
          .durationSeconds = decode<int64_t>(spec["leaseDurationSeconds"])};
}

Object parseObject(View object) { return {decode<Meta>(object["metadata"])}; }

}  // namespace ebb::kube
