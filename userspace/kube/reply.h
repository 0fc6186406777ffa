// Reads what the API server sends. Anyone who may create an object chooses part of that, so nothing
// that the server will store may make a list or a watch unreadable.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace ebb::kube {

// A request may hold 3 MiB, and JSON's escapes can make that six times as long.
inline constexpr size_t kMaxReplyBytes = 32 * kMiB;

// The server takes more than our parser does: values nested 10,000 deep, and whole numbers beyond 64
// bits. What lies json::kMaxDepth deep is read as null, and such a number as a fraction.
Result<json::View> parseReply(json::Document& document, std::string_view text);

}  // namespace ebb::kube
