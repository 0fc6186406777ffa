#include "kube/reply.h"

#include "base/metrics.h"
#include "base/text.h"

namespace ebb::kube {
namespace {

constexpr metrics::Metric kTrimmedReplies{
    "ebb_api_trimmed_replies_total",
    "Replies and watch events in which a value was replaced because it was too deep or too large."};

constexpr std::string_view kNumberCharacters = "+-.0123456789Ee";

// Removes a string, a number or one other character from the start of `text`, and returns it.
std::string_view takeToken(std::string_view& text) {
  size_t size = 1;
  if (text.front() == '"') {
    while (size < text.size() && text[size] != '"') size += text[size] == '\\' ? 2U : 1U;
    ++size;
  } else {
    size = std::max(size, text.find_first_not_of(kNumberCharacters));
  }
  const std::string_view token = text.substr(0, size);
  text.remove_prefix(token.size());
  return token;
}

bool isHugeInteger(std::string_view token) {
  return token.size() > 1 && token.find_first_not_of("-0123456789") == std::string_view::npos &&
         !parseInteger<int64_t>(token) && !parseInteger<uint64_t>(token);
}

std::string withinLimits(std::string_view text) {
  std::string kept;
  size_t depth = 0;
  while (!text.empty()) {
    const std::string_view token = takeToken(text);
    if ((token == "[" || token == "{") && ++depth == json::kMaxDepth) kept += "null";
    if (depth < json::kMaxDepth) kept.append(token).append(isHugeInteger(token) ? ".0" : "");
    if ((token == "]" || token == "}") && depth > 0) --depth;
  }
  return kept;
}

}  // namespace

Result<json::View> parseReply(json::Document& document, std::string_view text) {
  if (text.size() > kMaxReplyBytes)
    return fail(Fault::Invalid, "it is over the limit of {} MiB", kMaxReplyBytes / kMiB);
  if (auto root = document.parse(text)) return root;
  const json::View root = EBB_TRY(document.parse(withinLimits(text)));
  metrics::count(kTrimmedReplies);
  return root;
}

}  // namespace ebb::kube
