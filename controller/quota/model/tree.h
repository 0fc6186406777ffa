// Builds the quota tree, and finds the quota that a pod belongs to. Koordinator's webhook rejects an invalid
// tree. ebbtrace has no webhook, so each kind of invalid tree has a defined behaviour and a message.
#pragma once

#include "controller/quota/model/elastic_quota.h"

namespace ebb::quota {

struct TreeNode {
  std::string name;
  std::string key;  // its object's key; empty for a built-in quota without an object
  QuotaSpec spec;
  std::vector<std::string> children;
  std::string fault;  // why it is not in the tree, and so admits no pods
  bool claimsAreNewer = false;

  // A built-in quota is outside the tree. It may use its max, and its usage is subtracted from the root's
  // pool.
  [[nodiscard]] bool builtIn() const { return name == kSystemQuota || name == kDefaultQuota; }
};

// Holds the properties of a pod that determine its quota.
struct Origin {
  std::string ns;
  std::string label;

  static Origin of(const Pod& pod) { return {pod.meta.ns, quotaNamedBy(pod)}; }
  auto operator<=>(const Origin&) const = default;
};

struct QuotaProblem {
  std::string key;  // the ElasticQuota's key
  std::string message;

  auto operator<=>(const QuotaProblem&) const = default;
};

class Tree {
 public:
  explicit Tree(std::vector<QuotaPtr> quotas = {});

  [[nodiscard]] const TreeNode& quotaOf(const Origin& origin) const;
  [[nodiscard]] const TreeNode& at(const std::string& name) const { return nodes_.at(name); }
  [[nodiscard]] const std::map<std::string, TreeNode>& nodes() const { return nodes_; }

  // Returns the root and all its descendants, with each parent before its children.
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
