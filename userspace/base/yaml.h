// Converts between YAML, which users read and write, and JSON, which the code uses.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace ebb::yaml {

// Rejects invalid or oversized YAML before a tree is built. The limits are 128 levels of nesting, 500,000
// tokens, and 200,000 values or 16 MiB after aliases are expanded.
Result<> check(std::string_view text);

// Parses the first document of a hand-written file. Errors include the line number. Unquoted `true`, `false`,
// `null` and numbers keep their types, `<<` merges maps, and an empty file is null.
Result<json::Document> parse(std::string_view text);

// Writes block-style YAML, and quotes every string that a YAML parser might read as another type.
std::string dump(json::View value);

}  // namespace ebb::yaml
