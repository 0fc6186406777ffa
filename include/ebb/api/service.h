// Defines the parts of a Service that ebbtrace reads.
#pragma once

#include "ebb/api/meta.h"

namespace ebb {

struct Service {
  Meta meta;
  StringMap selector;
  std::vector<std::string> portNames;  // one for each port, even if it has no name
};

}  // namespace ebb
