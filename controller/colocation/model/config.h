// Reads Koordinator's slo-controller-config, and builds each node's NodeMetric and NodeSLO specs from it.
#pragma once

#include "base/flags.h"
#include "controller/colocation/model/colocation.h"

namespace ebb::colocation {

// koord-manager holds this Lease, in the ConfigMap's namespace.
inline constexpr const char* kManagerLease = "koordinator-manager";

struct ConfigLocation {
  std::string ns = "koordinator-system";
  std::string name = "slo-controller-config";

  void declareFlags(Flags& flags);
};

struct Problem {
  std::string key;      // for an unknown key, the nearest known one
  std::string message;  // includes the key, the position and the consequence
  bool invalidatesKey = false;
};

class Config {
 public:
  explicit Config(bool colocateByDefault) : colocation_(colocateByDefault) {}

  // An absent key returns to its defaults. An invalid key keeps its last good value, and its problem
  // comes before those that only cause a part to be ignored.
  std::vector<Problem> load(const StringMap& data);

  [[nodiscard]] const ColocationConfig& colocation() const { return colocation_; }

  // `current` is the object's current spec, or null. It is used for a key that has been invalid since this
  // process started, because it is the only remaining copy of the last good value.
  [[nodiscard]] Json metricSpec(const kube::Node& node, const Json& current) const;
  [[nodiscard]] Json sloSpec(const kube::Node& node, const Json& current) const;

 private:
  ColocationConfig colocation_;
  // Holds the last good value of each key, as JSON.
  std::map<std::string, PerNode<std::string>> sections_;
};

// Returns a warning for each of the node's annotations and labels that is invalid.
Warnings ignoredOverrides(const kube::Node& node);

}  // namespace ebb::colocation
