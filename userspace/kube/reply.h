// Parses the API server's replies. Any user who can create an object controls part of a reply, so no object
// that the server accepts may make a list or a watch unreadable.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace ebb::kube {

// A request may hold 3 MiB, and JSON's escapes can make that six times as long.
inline constexpr size_t kMaxReplyBytes = 32 * kMiB;

// The server accepts more than simdjson does: values nested 10,000 deep, and integers beyond 64 bits. This
// reads a value at depth json::kMaxDepth as null, and such an integer as a floating-point number.
Result<json::View> parseReply(json::Document& document, std::string_view text);

}  // namespace ebb::kube
