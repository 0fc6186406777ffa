// Limits the size of a pod's record. Most of the content comes from the pod, which must not be able to make
// the record larger than the API server accepts.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// This limit applies separately to containers, causes, requested resources and labels.
inline constexpr size_t kMaxPerRecord = 64;
inline constexpr size_t kMaxName = 320;
// This limit applies to a cause's detail, fix and culprit, in pod records and in node records.
inline constexpr size_t kMaxText = 768;
inline constexpr size_t kMaxFact = 512;

Facts withinLimits(Facts facts);

// Keeps the start of each list and text, and sets `truncated` if it removed anything.
void cutToLimits(PodTeardown& record);

// A node's record copies findings from other records, which anybody with the right may have written.
void cutToLimits(Cause& cause);
void cutToLimits(Harm& harm);

// Returns how many bytes the API server needs for a finding.
size_t storedSizeOf(const Cause& cause);
size_t storedSizeOf(const Harm& harm);

}  // namespace ebb::diagnosis
