// Lets a test set one label on an object, whose Labels cannot be changed in place.
#pragma once

#include "ebb/api/meta.h"

namespace ebb::testing {

inline void label(Meta& object, const std::string& key, std::string_view value) {
  StringMap labels = object.labels.unpacked();
  labels[key] = value;
  object.labels = Labels(labels);
}

}  // namespace ebb::testing
