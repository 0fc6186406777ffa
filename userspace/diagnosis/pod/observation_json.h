// Encodes and decodes observations as JSON lines, which is the format of the agent's journal and of captures.
#pragma once

#include "base/json.h"
#include "ebb/api/observations.h"

namespace ebb::diagnosis {

// A capture is gzipped, and starts with a line that holds `format` and `version`.
inline constexpr const char* kCaptureFormat = "ebbtrace-capture";
inline constexpr int kCaptureVersion = 1;
inline constexpr size_t kMaxCaptureLine = size_t{4} << 20U;

std::string encodeObservation(const Observation& observation);

// Returns nothing for an unknown type, which a later release may have added.
std::optional<Observation> decodeObservation(json::View line);

}  // namespace ebb::diagnosis
