// The quotas as a tree, and which one a pod belongs to. Koordinator has a webhook refuse a tree that
// breaks its rules; here any tree can arrive, so each breach has a meaning and a message.
#pragma once

#include "controller/quota/model/elastic_quota.h"

namespace ebb::quota {

struct TreeNode {
  std::string name;
  std::string key;  // of its object; empty for a built-in quota that has none
  QuotaSpec spec;
  std::vector<std::string> children;
  std::string fault;  // why it has no place in the tree, and so admits nothing

  // Stands beside the tree: it may use its max, and what it uses comes out of the root's pool.
  [[nodiscard]] bool builtIn() const { return name == kSystemQuota || name == kDefaultQuota; }
};

// All that decides a pod's quota.
struct Origin {
  std::string ns;
  std::string label;

  static Origin of(const Pod& pod) { return {pod.meta.ns, quotaNamedBy(pod)}; }
  auto operator<=>(const Origin&) const = default;
};

struct QuotaProblem {
  std::string key;  // of the object
  std::string message;

  auto operator<=>(const QuotaProblem&) const = default;
};

class Tree {
 public:
  explicit Tree(std::vector<QuotaPtr> quotas = {});

  [[nodiscard]] const TreeNode& quotaOf(const Origin& origin) const;
  [[nodiscard]] const TreeNode& at(const std::string& name) const { return nodes_.at(name); }
  [[nodiscard]] const std::map<std::string, TreeNode>& nodes() const { return nodes_; }

  // The root and all that hang from it, each before its children.
  [[nodiscard]] const std::vector<std::string>& topDown() const { return topDown_; }
  [[nodiscard]] const std::vector<QuotaProblem>& problems() const { return problems_; }

 private:
  void add(const ElasticQuota& quota);
  void attach(TreeNode& node);
  void walk();

  std::map<std::string, TreeNode> nodes_;
  std::map<std::string, std::string> byNamespace_;
  std::vector<std::string> topDown_;
  std::vector<QuotaProblem> problems_;
};

}  // namespace ebb::quota
