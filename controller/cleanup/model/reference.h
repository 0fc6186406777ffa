// Finds the node that an object refers to under a rule, and checks whether that Node exists.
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
  // These are the other nodes in its owner references or node affinity. The object is kept if any of them
  // exists.
  std::vector<std::string> otherNodes;
  std::optional<Meta> claim;  // the claim of a PersistentVolume
};

Reference referenceOf(const Rule& rule, json::View object);

// Holds the names and hostnames of the cluster's Nodes.
class NodeNames {
 public:
  void add(const Meta& node);
  void remove(const Meta& node);

  [[nodiscard]] bool empty() const { return names_.empty(); }
  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }

  // Returns true if the object names a node, and neither that Node nor any of its `otherNodes` exists.
  [[nodiscard]] bool orphaned(const Rule& rule, const Reference& object) const;

 private:
  std::set<std::string> names_;
  std::multiset<std::string> hosts_;
};

// Returns whether ebbtrace may delete this stale object. Heartbeats and the brake are checked separately.
bool deletable(const Rule& rule, const Reference& object);

}  // namespace ebb::cleanup
