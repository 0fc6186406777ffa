#include "cli/agent_placement.h"

#include <algorithm>

#include "kube/core.h"

namespace ebb::cli {
namespace {

constexpr const char* kDefaultPodSpec = R"({"tolerations": [{"operator": "Exists"}],
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
      {"matchExpressions": [
        {"key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"]},
        {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]},
        {"key": "type", "operator": "NotIn", "values": ["virtual-kubelet"]}]}]}}}})";

bool tolerates(json::View podSpec, json::View taint) {
  // The DaemonSet controller adds tolerations for Kubernetes' own taints.
  if (taint["effect"].text() == "PreferNoSchedule" || taint["key"].text().starts_with("node.kubernetes.io/"))
    return true;
  return std::ranges::any_of(podSpec["tolerations"].items(), [&](json::View toleration) {
    const auto agrees = [&](const char* field) {
      return toleration[field].text().empty() || toleration[field].text() == taint[field].text();
    };
    return agrees("key") && agrees("effect") &&
           (toleration["operator"].text() == "Exists" || toleration["value"].text() == taint["value"].text());
  });
}

bool admits(json::View podSpec, json::View node) {
  const Labels labels = kube::parseObject(node).meta.labels;
  const auto terms = podSpec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                            ["nodeSelectorTerms"]
                                .items();
  // A term with Gt or Lt is not evaluated, so its nodes are still expected to have an agent.
  const auto matches = [&](json::View term) {
    const auto selector = kube::Selector::parse(term);
    return !selector || selector->matches(labels);
  };
  return std::ranges::all_of(podSpec["nodeSelector"].members(),
                             [&](const auto& label) { return labels[label.first] == label.second.text(); }) &&
         (terms.empty() || std::ranges::any_of(terms, matches)) &&
         std::ranges::all_of(node["spec"]["taints"].items(),
                             [&](json::View taint) { return tolerates(podSpec, taint); });
}

}  // namespace

Result<Placement> agentPlacement(const kube::Client& client, const std::string& ns) {
  const auto daemonSet = client.get({{"apps", "v1", "daemonsets", "DaemonSet"}, "ebb-agent", ns});
  const json::Document defaults = EBB_TRY(json::Document::of(kDefaultPodSpec));
  const json::View podSpec = daemonSet ? (*daemonSet)["spec"]["template"]["spec"] : defaults.root();
  Placement placement;
  const auto note = [&](json::View node) {
    if (admits(podSpec, node)) {
      placement.meant.push_back(node["metadata"]["name"].string());
    } else {
      ++placement.others;
    }
  };
  EBB_TRY(client.list({kube::kNodes.resource}, note, [&] { placement = {}; }));
  return placement;
}

}  // namespace ebb::cli
