// Defines enumerations that are stored in JSON as the names of their enumerators.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "base/text.h"

#define EBB_NAMED_ENUM(Type, ...)            \
  enum class Type : uint8_t { __VA_ARGS__ }; \
  [[maybe_unused]] constexpr std::string_view enumeratorsOf(Type /*tag*/) { return #__VA_ARGS__; }

namespace ebb {

template <class E>
concept NamedEnum = requires(E value) { enumeratorsOf(value); };

template <NamedEnum E>
const std::vector<std::string_view>& namesOf() {
  static const std::vector<std::string_view> kNames = split(enumeratorsOf(E{}), ", ");
  return kNames;
}

template <NamedEnum E>
std::string_view nameOf(E value) {
  return namesOf<E>().at(static_cast<size_t>(value));
}

template <NamedEnum E>
std::optional<E> enumNamed(std::string_view name) {
  for (size_t i = 0; i < namesOf<E>().size(); ++i) {
    if (namesOf<E>()[i] == name) return static_cast<E>(i);
  }
  return std::nullopt;
}

template <NamedEnum E>
bool isOneOf(E value, std::initializer_list<E> values) {
  return std::ranges::count(values, value) > 0;
}

// Holds a stored enumeration that a later release may extend. A name that this release does not know is kept
// as text, and equals no enumerator.
template <NamedEnum E>
class Extensible {
 public:
  using Unpacked = std::string;

  Extensible(E value = {}) : value_(value) {}
  explicit Extensible(const std::string& name) : value_(enumNamed<E>(name).value_or(E{})) {
    // The limit keeps a record that copies this name within the size that the API server accepts.
    if (!name.empty() && !enumNamed<E>(name)) value_ = truncated(name, 64);
  }

  [[nodiscard]] std::string unpacked() const {
    return std::string(value_.index() == 0 ? nameOf(std::get<E>(value_)) : std::get<std::string>(value_));
  }
  bool operator==(const Extensible&) const = default;
  bool operator<(const Extensible& other) const { return value_ < other.value_; }

 private:
  std::variant<E, std::string> value_;
};

template <NamedEnum E>
std::string nameOf(const Extensible<E>& value) {
  return value.unpacked();
}

// Checks, in a static_assert, that a table has exactly one row for each enumerator of its `key`.
template <class Row, size_t N>
constexpr bool hasOneRowForEachKey(const std::array<Row, N>& table) {
  return std::ranges::count(enumeratorsOf(table[0].key), ',') + 1 == N &&
         std::ranges::all_of(
             table, [&](const Row& row) { return std::ranges::count(table, row.key, &Row::key) == 1; });
}

// Returns an empty row for a name that this release does not know.
template <class Row, size_t N>
Row rowOf(const std::array<Row, N>& table, const Extensible<decltype(Row::key)>& key) {
  const auto* row = std::ranges::find_if(table, [&](const Row& each) { return key == each.key; });
  return row == table.end() ? Row{} : *row;
}

}  // namespace ebb
