// Gives typed access to a BPF hash map. It does not own the map.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace ebb::tracer {

class UntypedMap {
 public:
  explicit UntypedMap(int fd) : fd_(fd) {}

  bool find(const void* key, void* value) const;
  bool put(const void* key, const void* value, bool replace) const;
  void erase(const void* key) const;
  // Reads up to `count` entries, and sets it to how many it read. Returns whether more may follow.
  bool readBatch(std::optional<uint64_t>& cursor, void* keys, void* values, uint32_t& count) const;

 private:
  int fd_;
};

template <class Key, class Value>
struct Map {
  UntypedMap untyped;

  [[nodiscard]] std::optional<Value> find(const Key& key) const {
    Value value{};
    return untyped.find(&key, &value) ? std::optional(value) : std::nullopt;
  }
  // Returns false if the key exists, or the map is full.
  [[nodiscard]] bool add(const Key& key, const Value& value) const {
    return untyped.put(&key, &value, false);
  }
  void put(const Key& key, const Value& value) const { untyped.put(&key, &value, true); }
  void erase(const Key& key) const { untyped.erase(&key); }

  // Returns the entries for which `test(key, value)` is true.
  [[nodiscard]] std::vector<std::pair<Key, Value>> select(const auto& test) const {
    constexpr uint32_t kBatch = 64;
    const auto keys = std::make_unique_for_overwrite<Key[]>(kBatch);
    const auto values = std::make_unique_for_overwrite<Value[]>(kBatch);
    std::vector<std::pair<Key, Value>> entries;
    std::optional<uint64_t> cursor;
    for (bool more = true; more;) {
      uint32_t count = kBatch;
      more = untyped.readBatch(cursor, keys.get(), values.get(), count);
      for (size_t i = 0; i < count; ++i) {
        if (test(keys[i], values[i])) entries.emplace_back(keys[i], values[i]);
      }
    }
    return entries;
  }

  void eraseIf(const auto& test) const {
    for (const auto& [key, value] : select(test)) erase(key);
  }
};

}  // namespace ebb::tracer
