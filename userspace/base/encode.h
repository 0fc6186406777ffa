// Encodes any type that lists its fields as JSON; see decode.h. Empty strings and optionals are omitted. This
// header includes all of nlohmann, which is slow to compile, so include it only in source files.
#pragma once

#include <nlohmann/json.hpp>

#include "base/boxed_string.h"
#include "base/decode.h"
#include "base/json_writer.h"

namespace ebb::json {

template <class T>
bool isOmitted(const T& member) {
  if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, BoxedString>) return member.empty();
  if constexpr (kIsA<T, std::optional>) return !member || isOmitted(*member);
  return false;
}

// `out` is a Writer or a Builder.
template <class T>
void write(auto& out, const T& value);

template <class T>
void writeFields(auto& out, const T& value) {
  T::fields(value, [&](const char* key, const auto& member) {
    if (!isOmitted(member)) json::write(out.key(key), member);
  });
}

template <class T>
void write(auto& out, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    out.text(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.scalar(value);
  } else if constexpr (NamedEnum<T>) {
    out.text(nameOf(value));
  } else if constexpr (std::is_same_v<T, BootTime>) {
    out.scalar(value.time_since_epoch().count());
  } else if constexpr (std::is_same_v<T, WallTime>) {
    out.text(formatMicros(value));
  } else if constexpr (kIsA<T, std::optional>) {
    value ? json::write(out, *value) : out.null();
  } else if constexpr (kIsA<T, std::vector>) {
    out.open('[');
    for (const auto& item : value) json::write(out, item);
    out.close(']');
  } else if constexpr (kIsA<T, std::map>) {
    out.open('{');
    for (const auto& [key, item] : value) json::write(out.key(key), item);
    out.close('}');
  } else if constexpr (Packed<T>) {
    json::write(out, value.unpacked());
  } else {
    out.open('{');
    writeFields(out, value);
    out.close('}');
  }
}

// Returns the same JSON as a value that can be changed.
template <class T>
Json encode(const T& value) {
  Json encoded;
  Builder out(encoded);
  json::write(out, value);
  return encoded;
}

}  // namespace ebb::json
