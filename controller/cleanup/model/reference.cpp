#include "controller/cleanup/model/reference.h"

#include <algorithm>

#include "base/decode.h"
#include "kube/guarded_delete.h"

namespace ebb::cleanup {
namespace {

// Each driver for local disks has its own label, such as topology.topolvm.io/node.
bool singlesOutAHost(std::string_view key) {
  return key.ends_with("/hostname") || key.ends_with("/node") || key.ends_with("/nodename");
}

// Returns the hosts that can reach a volume, or none if any term allows a group of hosts, such as a zone.
std::vector<std::string> hostsOf(json::View volume) {
  std::vector<std::string> hosts;
  for (const json::View term : volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].items()) {
    const size_t before = hosts.size();
    std::vector<json::View> requirements = term["matchExpressions"].items();
    std::ranges::copy(term["matchFields"].items(), std::back_inserter(requirements));
    for (const json::View requirement : requirements) {
      const std::string_view key = requirement["key"].text();
      if (requirement["operator"].text() != "In" || (key != "metadata.name" && !singlesOutAHost(key)))
        continue;
      for (const json::View value : requirement["values"].items()) hosts.push_back(value.string());
    }
    if (hosts.size() == before) return {};
  }
  return hosts;
}

std::string textAtPath(json::View object, std::string_view path) {
  for (const std::string_view step : split(path, ".")) object = object[step];
  return object.string();
}

}  // namespace

Reference referenceOf(const Rule& rule, json::View object) {
  Reference reference{.meta = json::decode<Meta>(object["metadata"])};
  switch (rule.source) {
    case Rule::Source::Name:
      reference.node = reference.meta.name;
      break;
    case Rule::Source::Label:
      reference.node = reference.meta.labels[rule.key];
      break;
    case Rule::Source::Field:
      reference.node = textAtPath(object, rule.key);
      break;
    case Rule::Source::Affinity:
      reference.otherNodes = hostsOf(object);
      if (!reference.otherNodes.empty()) reference.node = reference.otherNodes.front();
      json::decodeInto(object["spec"]["claimRef"], reference.claim);
      break;
  }
  reference.meta.labels = {};
  // An owning Node can only protect an object. A missing owner, or one with another UID, does not show that
  // the object is unused.
  for (const json::View owner : object["metadata"]["ownerReferences"].items()) {
    if (owner["apiVersion"].text() == "v1" && owner["kind"].text() == "Node" &&
        owner["name"].text() != reference.node)
      reference.otherNodes.push_back(owner["name"].string());
  }
  return reference;
}

void NodeNames::add(const Meta& node) {
  names_.insert(node.name);
  for (const auto& [key, value] : node.labels.unpacked()) {
    if (singlesOutAHost(key)) hosts_.insert(value);
  }
}

void NodeNames::remove(const Meta& node) {
  names_.erase(node.name);
  for (const auto& [key, value] : node.labels.unpacked()) {
    if (singlesOutAHost(key)) hosts_.extract(value);
  }
}

bool NodeNames::orphaned(const Rule& rule, const Reference& object) const {
  // The built-in rules that delete are known to read a Node's name. Other rules may read its hostname
  // instead.
  const bool exact = rule.origin.empty() && rule.action == Action::Delete;
  const auto exists = [&](const std::string& name) { return has(name) || (!exact && hosts_.contains(name)); };
  return !object.node.empty() && !exists(object.node) && std::ranges::none_of(object.otherNodes, exists);
}

bool deletable(const Rule& rule, const Reference& object) {
  return rule.action == Action::Delete && !object.meta.deleting() && kube::isNodeName(object.node);
}

}  // namespace ebb::cleanup
