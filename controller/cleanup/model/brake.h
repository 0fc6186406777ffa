// The brake is a circuit breaker for cleanup. When most objects look stale, a wrong rule or a broken cluster
// is the more likely reason.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ebb::cleanup {

inline constexpr size_t kBrakeFloor = 20;

struct Tally {
  std::string kind;
  size_t stale = 0;
  size_t total = 0;  // all objects of the kind that name a node
};

// Returns the reason why automatic deletion must stop, or nothing if it may continue.
std::optional<std::string> reasonToBrake(bool anyNodes, const std::vector<Tally>& tallies);

}  // namespace ebb::cleanup
