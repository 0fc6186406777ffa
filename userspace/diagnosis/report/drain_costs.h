// Divides the time of a drain's causes among its pods, and works out what a fix would have saved.
#pragma once

#include <span>

#include "ebb/api/records.h"

namespace ebb::diagnosis {

struct CauseShare {
  const Cause* cause = nullptr;
  const DrainedPod* pod = nullptr;  // null for a cause of the node itself
  int64_t criticalMs = 0;
};

// Returns a share for each pod of each Warning. Critical pods with the same cause share it by their length.
std::vector<CauseShare> sharesOf(const NodeTeardown::Status& status);

// Returns how much sooner the drain would have ended without these shares. It still waits for every other
// pod.
int64_t timeSavedWithout(std::span<const CauseShare> fixed, const NodeTeardown::Status& status);

}  // namespace ebb::diagnosis
