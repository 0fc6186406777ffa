// Koordinator's slo-controller-config, and the specs that follow from it for each node.
#pragma once

#include "base/flags.h"
#include "controller/colocation/model/colocation.h"

namespace ebb::colocation {

struct ConfigLocation {
  std::string ns = "koordinator-system";
  std::string name = "slo-controller-config";

  void declareFlags(Flags& flags);
};

struct Problem {
  std::string key;
  std::string message;  // with the key, the position, and what happens now
};

class Config {
 public:
  explicit Config(bool colocateByDefault) : colocation_(colocateByDefault) {}

  // A key that is absent goes back to its defaults; one that is bad keeps its last good value.
  std::vector<Problem> load(const StringMap& data);

  [[nodiscard]] const ColocationConfig& colocation() const { return colocation_; }

  // `current` is the object's spec now, or null. It stands in for a key that has been bad since this
  // process started, being all that is left of the last good value.
  [[nodiscard]] Json metricSpec(const kube::Node& node, const Json& current) const;
  [[nodiscard]] Json sloSpec(const kube::Node& node, const Json& current) const;

 private:
  ColocationConfig colocation_;
  // By key, as JSON, for those that have been good.
  std::map<std::string, PerNode<std::string>> sections_;
};

// The node's own settings that cannot be used, and why.
Warnings ignoredOverrides(const kube::Node& node);

}  // namespace ebb::colocation
