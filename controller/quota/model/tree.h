// The quotas as a tree, and which one a pod belongs to. Koordinator has a webhook refuse a tree that
// breaks its rules; here any tree can arrive, so each breach has a meaning and a message.
#pragma once

#include "controller/quota/model/elastic_quota.h"

namespace ebb::quota {

struct Branch {
  std::string name;
  std::string key;  // of its object; empty for a built-in quota that has none
  Terms terms;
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

struct Complaint {
  std::string key;  // of the object
  std::string message;

  auto operator<=>(const Complaint&) const = default;
};

class Tree {
 public:
  explicit Tree(std::vector<QuotaPtr> quotas = {});

  [[nodiscard]] const Branch& quotaOf(const Origin& origin) const;
  [[nodiscard]] const Branch& at(const std::string& name) const { return branches_.at(name); }
  [[nodiscard]] const std::map<std::string, Branch>& branches() const { return branches_; }

  // The root and all that hang from it, each before its children.
  [[nodiscard]] const std::vector<std::string>& topDown() const { return topDown_; }
  [[nodiscard]] const std::vector<Complaint>& complaints() const { return complaints_; }

 private:
  void add(const ElasticQuota& quota);
  void attach(Branch& branch);
  void walk();

  std::map<std::string, Branch> branches_;
  std::map<std::string, std::string> byNamespace_;
  std::vector<std::string> topDown_;
  std::vector<Complaint> complaints_;
};

}  // namespace ebb::quota
