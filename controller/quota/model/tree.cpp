#include "controller/quota/model/tree.h"

#include <algorithm>
#include <limits>
#include <set>

namespace ebb::quota {

Tree::Tree(std::vector<QuotaPtr> quotas) {
  // Where two want one name or namespace the older keeps it, so a newcomer cannot displace anyone.
  std::ranges::sort(
      quotas, {}, [](const QuotaPtr& quota) { return std::pair(quota->meta.createdAt, quota->meta.key()); });
  branches_[kRootQuota] = {.name = kRootQuota, .terms = {.isParent = true}};
  for (const QuotaPtr& quota : quotas) {
    if (quota->meta.name != kRootQuota) add(*quota);
  }
  constexpr int64_t kBoundless = std::numeric_limits<int64_t>::max();
  const Resources everything{{"cpu", kBoundless}, {"memory", kBoundless}};
  for (const char* name : {kSystemQuota, kDefaultQuota})
    branches_.try_emplace(name, Branch{.name = name, .terms = {.min = everything, .max = everything}});
  for (auto& [name, branch] : branches_) {
    if (name != kRootQuota && !branch.builtIn()) attach(branch);
  }
  walk();
}

void Tree::add(const ElasticQuota& quota) {
  const std::string key = quota.meta.key();
  const std::string& name = quota.meta.name;
  const auto [entry, added] = branches_.try_emplace(name, Branch{name, key, quota.terms});
  if (!added) {
    complaints_.push_back({key, fmt::format("it is ignored: quota names are cluster-wide, and {} is older",
                                            entry->second.key)});
    return;
  }
  for (const std::string& warning : quota.terms.warnings) complaints_.push_back({key, warning});
  for (const std::string& ns : quota.terms.namespaces) {
    if (const std::string& owner = byNamespace_.try_emplace(ns, name).first->second; owner != name)
      complaints_.push_back({key, fmt::format("namespace {} stays with the older quota {}", ns, owner)});
  }
}

void Tree::attach(Branch& branch) {
  const auto found = branches_.find(branch.terms.parent);
  if (found == branches_.end()) {
    branch.fault = fmt::format("its parent {} does not exist", branch.terms.parent);
    return;
  }
  Branch& parent = found->second;
  if (!parent.terms.isParent) {
    branch.fault = fmt::format("its parent {} lacks the label is-parent=true", parent.name);
    return;
  }
  parent.children.push_back(branch.name);
  for (const auto& [resource, max] : branch.terms.max) {
    if (parent.name == kRootQuota || parent.terms.max.contains(resource)) continue;
    complaints_.push_back({branch.key, fmt::format("it gets no {}, which is not in spec.max of its parent {}",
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
  for (auto& [name, branch] : branches_) {
    if (reached.contains(name) || branch.builtIn()) continue;
    if (branch.fault.empty())
      branch.fault = fmt::format("its parent {} does not lead to the root", branch.terms.parent);
    complaints_.push_back({branch.key, "it admits nothing: " + branch.fault});
  }
}

const Branch& Tree::quotaOf(const Origin& origin) const {
  if (!origin.label.empty()) return at(branches_.contains(origin.label) ? origin.label : kDefaultQuota);
  const auto namesake = branches_.find(origin.ns);
  if (namesake != branches_.end() && namesake->second.key == keyOf(origin.ns, origin.ns))
    return namesake->second;
  const auto bound = byNamespace_.find(origin.ns);
  return at(bound == byNamespace_.end() ? kDefaultQuota : bound->second);
}

}  // namespace ebb::quota
