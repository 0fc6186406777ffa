// Holds what the text of a pod, a node and a workload share: the opening line, and bars on a time axis.
#pragma once

#include "printers/render.h"

namespace ebb::printers {

inline constexpr size_t kMaxLanes = 20;

// The part before `fromMs` is a wait that began at `heldMs`.
std::string bar(int64_t fromMs, int64_t toMs, int64_t totalMs, bool fancy,
                std::optional<int64_t> heldMs = {});
std::string rightAligned(int64_t millis);

// Prints the words with the verdict, and a bar for each phase.
void opening(const std::string& words, const TeardownStatus& teardown, Page& page);
void renderNotWatched(const TeardownStatus& teardown, Page& page);

}  // namespace ebb::printers
