// YAML at the edges, as JSON inside.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace ebb::yaml {

// Refuses, before any tree is built, text that is not YAML or that would cost too much: over 128 deep,
// over 500,000 words and marks, or over 200,000 values or 16 MiB once its aliases are expanded.
Result<> check(std::string_view text);

// The first document of a file that a person wrote. Errors name the line. Plain `true`, `false`,
// `null` and numbers keep their types, `<<` merges, and an empty file is null.
Result<json::Document> parse(std::string_view text);

// Block style, with every string quoted that some YAML reader would take for another type.
std::string dump(json::View value);

}  // namespace ebb::yaml
