// Decodes JSON into any type that lists its fields:
//
//   static void fields(auto& self, auto&& field) { field("name", self.name); ... }
//
// encode.h uses the same list. Missing, mistyped and unknown fields are not errors, so that one release can
// read what another release stored.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/enum.h"
#include "base/json.h"

namespace ebb::json {

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

// A packed type has a compact form in memory, and uses the JSON form of its `Unpacked` type.
template <class T>
concept Packed = requires { typename T::Unpacked; };

template <class T>
void decodeInto(View view, T& out) {
  if (!view) return;
  if constexpr (std::is_same_v<T, std::string>) {
    out = view.text();
  } else if constexpr (std::is_same_v<T, bool>) {
    out = view.isTrue();
  } else if constexpr (std::is_unsigned_v<T>) {
    out = static_cast<T>(view.unsignedInteger().value_or(out));
  } else if constexpr (std::is_integral_v<T>) {
    out = static_cast<T>(view.integer().value_or(out));
  } else if constexpr (std::is_floating_point_v<T>) {
    out = view.number().value_or(out);
  } else if constexpr (NamedEnum<T>) {
    out = enumNamed<T>(view.text()).value_or(out);
  } else if constexpr (std::is_same_v<T, BootTime>) {
    out = BootTime(Duration(view.integer().value_or(0)));
  } else if constexpr (std::is_same_v<T, WallTime>) {
    out = parseTime(view.text()).value_or(out);
  } else if constexpr (kIsA<T, std::optional>) {
    decodeInto(view, out.emplace());
  } else if constexpr (kIsA<T, std::vector>) {
    const auto items = view.items();
    out.assign(items.size(), {});
    for (size_t i = 0; i < items.size(); ++i) decodeInto(items[i], out[i]);
  } else if constexpr (kIsA<T, std::map>) {
    for (const auto& [key, value] : view.members()) decodeInto(value, out[std::string(key)]);
  } else if constexpr (Packed<T>) {
    typename T::Unpacked unpacked;
    decodeInto(view, unpacked);
    out = T(unpacked);
  } else {
    T::fields(out, [&](std::string_view key, auto& member) { decodeInto(view[key], member); });
  }
}

template <class T>
T decode(View view) {
  T value{};
  decodeInto(view, value);
  return value;
}

}  // namespace ebb::json
