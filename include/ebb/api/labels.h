// Stores an object's labels in one string. As a map, they would use a third of the memory of a cached Pod.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ebb {

using StringMap = std::map<std::string, std::string, std::less<>>;

class Labels {
 public:
  using Unpacked = StringMap;

  Labels() = default;
  Labels(std::initializer_list<StringMap::value_type> labels) : Labels(StringMap(labels)) {}

  explicit Labels(const StringMap& labels) {
    for (const auto& [key, value] : labels) packed_.append(key).append(1, kEnd).append(value).append(1, kEnd);
    packed_.shrink_to_fit();
  }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    for (std::string_view rest = packed_; !rest.empty();) {
      const bool wanted = takeWord(rest) == key;
      if (const std::string_view value = takeWord(rest); wanted) return value;
    }
    return std::nullopt;
  }

  // Returns an empty string if the label is absent.
  std::string_view operator[](std::string_view key) const { return find(key).value_or(""); }

  [[nodiscard]] StringMap unpacked(std::string_view keyPrefix = "") const {
    StringMap labels;
    for (std::string_view rest = packed_; !rest.empty();) {
      const std::string_view key = takeWord(rest);
      if (const std::string_view value = takeWord(rest); key.starts_with(keyPrefix))
        labels.emplace(key, value);
    }
    return labels;
  }

  bool operator==(const Labels&) const = default;

 private:
  static constexpr char kEnd = '\0';

  static std::string_view takeWord(std::string_view& rest) {
    const std::string_view word = rest.substr(0, rest.find(kEnd));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  }

  std::string packed_;
};

}  // namespace ebb
