// An object as a rule sees it, and whether its node is there.
#pragma once

#include <set>

#include "base/json.h"
#include "controller/cleanup/model/rules.h"
#include "ebb/api/meta.h"

namespace ebb::cleanup {

inline constexpr std::string_view kHostnameLabel = "kubernetes.io/hostname";

struct Reference {
  Meta meta;         // without its labels
  std::string node;  // empty if it names none
  // Other nodes that it is tied to, as owners or by affinity. Any one of them keeps it.
  std::vector<std::string> otherNodes;
  std::optional<Meta> claim;  // of a volume
};

Reference referenceOf(const Rule& rule, json::View object);

// The names under which the cluster's Nodes are known.
class NodeNames {
 public:
  void add(const Meta& node);
  void remove(const Meta& node);

  [[nodiscard]] bool empty() const { return names_.empty(); }
  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }

  // Whether the object names a node, and no Node answers to that or to its other ties.
  [[nodiscard]] bool orphaned(const Rule& rule, const Reference& object) const;

 private:
  std::set<std::string> names_;
  std::multiset<std::string> hosts_;
};

// Whether an orphan is ours to delete, heartbeats and brake permitting.
bool deletable(const Rule& rule, const Reference& object);

}  // namespace ebb::cleanup
