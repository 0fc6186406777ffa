#include "controller/cleanup/model/brake.h"

#include <fmt/core.h>

namespace ebb::cleanup {

std::optional<std::string> reasonToBrake(bool anyNodes, const std::vector<Tally>& tallies) {
  for (const Tally& tally : tallies) {
    if (!anyNodes && tally.stale > 0) return "the cluster has no Nodes at all";
    if (tally.stale > kBrakeFloor && tally.stale * 2 > tally.total)
      return fmt::format("{} of {} {} objects look stale", tally.stale, tally.total, tally.kind);
  }
  return std::nullopt;
}

}  // namespace ebb::cleanup
