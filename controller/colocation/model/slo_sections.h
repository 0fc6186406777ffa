// The parts of a NodeSLO's spec, and the key of the ConfigMap that feeds each.
#pragma once

#include "controller/colocation/model/schema.h"

namespace ebb::colocation {

struct SloSection {
  std::string key;
  std::string specField;
  std::string defaults;  // JSON; null for the host applications, which are a list and do not merge
  schema::Fields fields;
};

const std::vector<SloSection>& sloSections();

}  // namespace ebb::colocation
