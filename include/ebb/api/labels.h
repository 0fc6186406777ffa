// Stores an object's labels in one immutable string, which copies share. As a map, they would use a third of
// the memory of a cached Pod.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ebb {

using StringMap = std::map<std::string, std::string, std::less<>>;

class Labels {
 public:
  using Unpacked = StringMap;

  Labels() = default;
  Labels(std::initializer_list<StringMap::value_type> labels) : Labels(StringMap(labels)) {}

  explicit Labels(const StringMap& labels) {
    std::string text;
    for (const auto& [key, value] : labels) text.append(key).append(1, kEnd).append(value).append(1, kEnd);
    if (!text.empty()) packed_ = std::make_shared<const std::string>(text);
  }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    for (std::string_view rest = packed(); !rest.empty();) {
      const bool wanted = takeWord(rest) == key;
      if (const std::string_view value = takeWord(rest); wanted) return value;
    }
    return std::nullopt;
  }

  // Returns an empty string if the label is absent.
  std::string_view operator[](std::string_view key) const { return find(key).value_or(""); }

  [[nodiscard]] StringMap unpacked(std::string_view keyPrefix = "") const {
    StringMap labels;
    for (std::string_view rest = packed(); !rest.empty();) {
      const std::string_view key = takeWord(rest);
      if (const std::string_view value = takeWord(rest); key.starts_with(keyPrefix))
        labels.emplace(key, value);
    }
    return labels;
  }

  bool operator==(const Labels& other) const { return packed() == other.packed(); }

 private:
  friend class LabelsPool;

  static constexpr char kEnd = '\0';

  static std::string_view takeWord(std::string_view& rest) {
    const std::string_view word = rest.substr(0, rest.find(kEnd));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  }

  [[nodiscard]] std::string_view packed() const { return packed_ ? *packed_ : std::string_view(); }

  std::shared_ptr<const std::string> packed_;
};

// Lets equal labels, such as those of a workload's pods, share their memory. It is for one thread.
class LabelsPool {
 public:
  Labels intern(const Labels& labels) {
    if (known_.size() >= sweepAt_) {
      std::erase_if(known_, [](const auto& entry) { return entry.second.packed_.use_count() <= 1; });
      sweepAt_ = 2 * known_.size() + 1;
    }
    return known_.try_emplace(labels.packed(), labels).first->second;
  }

 private:
  std::unordered_map<std::string_view, Labels> known_;
  size_t sweepAt_ = 1;
};

}  // namespace ebb
