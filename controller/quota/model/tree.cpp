#include "controller/quota/model/tree.h"

#include <algorithm>
#include <limits>
#include <set>

namespace ebb::quota {

Tree::Tree(std::vector<QuotaPtr> quotas) {
  // If two quotas have the same name or namespace binding, the older one keeps it. A new quota therefore
  // cannot replace an existing one.
  std::ranges::sort(
      quotas, {}, [](const QuotaPtr& quota) { return std::pair(quota->meta.createdAt, quota->meta.key()); });
  nodes_[kRootQuota] = {.name = kRootQuota, .spec = {.isParent = true}};
  for (const QuotaPtr& quota : quotas) {
    if (quota->meta.name != kRootQuota) add(*quota);
  }
  constexpr int64_t kBoundless = std::numeric_limits<int64_t>::max();
  const Resources everything{{"cpu", kBoundless}, {"memory", kBoundless}};
  for (const char* name : {kSystemQuota, kDefaultQuota})
    nodes_.try_emplace(name, TreeNode{.name = name, .spec = {.min = everything, .max = everything}});
  for (auto& [name, node] : nodes_) {
    if (name != kRootQuota && !node.builtIn()) attach(node);
  }
  walk();
}

void Tree::add(const ElasticQuota& quota) {
  const std::string key = quota.meta.key();
  const std::string& name = quota.meta.name;
  const auto [entry, added] = nodes_.try_emplace(
      name, TreeNode{.name = name, .key = key, .spec = quota.spec, .claimsAreNewer = quota.claimsAreNewer});
  if (!added) {
    problems_.push_back({key, fmt::format("it is ignored: quota names are cluster-wide, and {} is older",
                                          entry->second.key)});
    return;
  }
  for (const std::string& warning : quota.spec.warnings) problems_.push_back({key, warning});
  for (const std::string& ns : quota.spec.namespaces) {
    if (const std::string& owner = byNamespace_.try_emplace(ns, name).first->second; owner != name)
      problems_.push_back({key, fmt::format("namespace {} stays with the older quota {}", ns, owner)});
  }
}

void Tree::attach(TreeNode& node) {
  const auto found = nodes_.find(node.spec.parent);
  if (found == nodes_.end()) {
    node.fault = fmt::format("its parent {} does not exist", node.spec.parent);
    return;
  }
  TreeNode& parent = found->second;
  if (!parent.spec.isParent) {
    node.fault = fmt::format("its parent {} lacks the label is-parent=true", parent.name);
    return;
  }
  parent.children.push_back(node.name);
  for (const auto& [resource, max] : node.spec.max) {
    if (parent.name == kRootQuota || parent.spec.max.contains(resource)) continue;
    problems_.push_back({node.key, fmt::format("it gets no {}, which is not in spec.max of its parent {}",
                                               resource, parent.name)});
  }
}

void Tree::walk() {
  topDown_ = {kRootQuota};
  for (size_t i = 0; i < topDown_.size(); ++i) {
    const auto& children = at(topDown_[i]).children;
    topDown_.insert(topDown_.end(), children.begin(), children.end());
  }
  const std::set<std::string> reached(topDown_.begin(), topDown_.end());
  for (auto& [name, node] : nodes_) {
    if (reached.contains(name) || node.builtIn()) continue;
    if (node.fault.empty())
      node.fault = fmt::format("its parent {} does not lead to the root", node.spec.parent);
    problems_.push_back({node.key, "it admits nothing: " + node.fault});
  }
}

const TreeNode& Tree::quotaOf(const Origin& origin) const {
  if (!origin.label.empty()) return at(nodes_.contains(origin.label) ? origin.label : kDefaultQuota);
  const auto namesake = nodes_.find(origin.ns);
  if (namesake != nodes_.end() && namesake->second.key == keyOf(origin.ns, origin.ns))
    return namesake->second;
  const auto bound = byNamespace_.find(origin.ns);
  return at(bound == byNamespace_.end() ? kDefaultQuota : bound->second);
}

}  // namespace ebb::quota
