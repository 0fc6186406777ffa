// Converts the API server's protobuf replies to JSON. The server encodes protobuf several times faster than
// JSON, and a reader can skip a field without scanning it. So the result has only the fields that ebbtrace
// reads, and the same functions parse both encodings.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace ebb::kube {

inline constexpr std::string_view kProtobufType = "application/vnd.kubernetes.protobuf";

bool isProtobuf(std::string_view reply);

// Converts a PodList, a NodeList or a Status. It stops early when the result is longer than kMaxReplyBytes.
Result<std::string> protobufToJson(std::string_view reply);

}  // namespace ebb::kube
