// Lists the sections of a NodeSLO's spec, and the ConfigMap key that configures each one.
#pragma once

#include "controller/colocation/model/schema.h"

namespace ebb::colocation {

struct SloSection {
  std::string key;
  std::string specField;
  std::string defaults;  // JSON; null for host applications, which are a list and are not merged
  schema::Fields fields;
};

const std::vector<SloSection>& sloSections();

}  // namespace ebb::colocation
