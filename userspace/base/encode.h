// Encodes any type that lists its fields as JSON; see decode.h. Empty strings and optionals are omitted. This
// header includes all of nlohmann, which is slow to compile, so include it only in source files.
#pragma once

#include <nlohmann/json.hpp>

#include "base/decode.h"

namespace ebb::json {

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_same_v<T, std::string> || std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (NamedEnum<T>) {
    return nameOf(value);
  } else if constexpr (std::is_same_v<T, BootTime>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::is_same_v<T, WallTime>) {
    return formatMicros(value);
  } else if constexpr (kIsA<T, std::optional>) {
    return value ? encode(*value) : Json();
  } else if constexpr (kIsA<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(encode(item));
    return array;
  } else if constexpr (kIsA<T, std::map>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = encode(item);
    return object;
  } else if constexpr (Packed<T>) {
    return encode(value.unpacked());
  } else {
    Json object = Json::object();
    T::fields(value, [&](const char* key, const auto& member) {
      Json encoded = encode(member);
      const auto* text = encoded.template get_ptr<const std::string*>();
      if (!encoded.is_null() && (text == nullptr || !text->empty())) object[key] = std::move(encoded);
    });
    return object;
  }
}

}  // namespace ebb::json
