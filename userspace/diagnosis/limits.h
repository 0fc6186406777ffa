// How much a pod's record may hold. A pod chooses most of what goes into it, and must not be able to
// make it more than the API accepts.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Of containers, causes, requested resources and quota labels, each.
inline constexpr size_t kMaxPerRecord = 64;
inline constexpr size_t kMaxName = 320;
// Of a cause's detail, fix or culprit, in a pod's record or a node's.
inline constexpr size_t kMaxText = 768;

// Keeps the start of each list and text, and marks the record if it cut any.
void cutToLimits(PodTeardown& record);

}  // namespace ebb::diagnosis
