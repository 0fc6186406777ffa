// When nearly everything looks stale, the likelier cause is a wrong rule or a broken cluster.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ebb::cleanup {

inline constexpr size_t kBrakeFloor = 20;

struct Tally {
  std::string kind;
  size_t stale = 0;
  size_t total = 0;  // of those that name a node
};

// Why nothing may be deleted without a person, if that is so.
std::optional<std::string> reasonToBrake(bool anyNodes, const std::vector<Tally>& tallies);

}  // namespace ebb::cleanup
