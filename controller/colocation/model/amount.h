// Defines an amount of CPU and memory, the two resources that colocation manages.
#pragma once

#include <algorithm>

#include "ebb/api/meta.h"

namespace ebb::colocation {

struct Amount {
  // This limit is far above any machine's size, and low enough that adding a few amounts cannot overflow.
  static constexpr int64_t kMax = int64_t{1} << 60U;

  int64_t cpu = 0;     // millicores
  int64_t memory = 0;  // bytes

  static Amount of(const Resources& list, std::string_view cpuName = "cpu",
                   std::string_view memoryName = "memory") {
    return Amount{valueOf(list, cpuName), valueOf(list, memoryName)}.bounded();
  }

  [[nodiscard]] Amount bounded() const {
    return {std::clamp<int64_t>(cpu, 0, kMax), std::clamp<int64_t>(memory, 0, kMax)};
  }

  bool operator==(const Amount&) const = default;
  Amount operator-(Amount other) const { return {cpu - other.cpu, memory - other.memory}; }
  Amount operator+(Amount other) const { return Amount{cpu + other.cpu, memory + other.memory}.bounded(); }
  Amount& operator+=(Amount other) { return *this = *this + other; }

  static void fields(auto& self, auto&& field) {
    field("cpuMillis", self.cpu);
    field("memoryBytes", self.memory);
  }
};

inline Amount larger(Amount a, Amount b) { return {std::max(a.cpu, b.cpu), std::max(a.memory, b.memory)}; }
inline Amount smaller(Amount a, Amount b) { return {std::min(a.cpu, b.cpu), std::min(a.memory, b.memory)}; }

}  // namespace ebb::colocation
