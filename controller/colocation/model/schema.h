// Reads hand-written JSON in the same way as Koordinator's Go types: names match in any letter case, and
// unknown fields and nulls are dropped. Unlike Go, it reports unknown fields, and where a mistake is.
#pragma once

#include <limits>

#include "base/clock.h"
#include "base/json.h"

namespace ebb::colocation::schema {

enum class Type : uint8_t {
  Flag,
  Integer,
  Fraction,  // above zero
  Text,
  Name,  // text that counts as unset when empty
  Quantity,
  IntegerOrText,
  Period,  // "5m"
  Object,
  Unused,  // Koordinator knows the field, but ebbtrace drops it
};

enum class Count : uint8_t { One, List, Map };

struct Field {
  std::string_view name;
  Type type = Type::Object;
  Count count = Count::One;
  int64_t least = std::numeric_limits<int64_t>::min();
  int64_t most = std::numeric_limits<int64_t>::max();
  std::vector<std::string> choices;
  std::vector<Field> members;
};

using Fields = std::vector<Field>;

Field field(std::string_view name, Type type, Count count = Count::One);
Field integer(std::string_view name, int64_t least = Field().least, int64_t most = Field().most);
Field percent(std::string_view name);
Field choice(std::string_view name, std::vector<std::string> choices);
Field object(std::string_view name, Fields members, Count count = Count::One);
// Describes a list whose entries have `members` and a nodeSelector.
Field perNode(std::string_view name, Fields members);

// Finding the nearest known name takes time, and one value can have 100,000 unknown ones.
inline constexpr size_t kMaxUnknownNames = 50;

struct Reading {
  // The document spells names as the schema does. It has no nulls or empty lists, so it can be used as a
  // merge patch.
  json::Document document;
  // Each message describes a value that has the right type but is not allowed. It starts with the value's
  // path, such as "nodeConfigs[2].x".
  std::vector<std::string> outOfRange;
  // Each message names an unknown field by its path, and the nearest known field.
  std::vector<std::string> unknown;
};

// An error names the line and column of bad syntax, or the path of a value of the wrong type.
Result<Reading> read(std::string_view text, const Fields& fields);
// Works like `read`, but a value out of range is also an error.
Result<Reading> readStrictly(std::string_view text, const Fields& fields);

// Formats whole seconds as Go does: "30s", "5m0s", "1h0m0s".
std::string formatPeriod(Duration period);

}  // namespace ebb::colocation::schema
