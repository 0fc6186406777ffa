#include "diagnosis/pod/observation_json.h"

#include "base/encode.h"

namespace ebb::diagnosis {
namespace {

template <size_t Index = 0>
std::optional<Observation> decodeAs(std::string_view type, json::View line) {
  if constexpr (Index == std::variant_size_v<Observation>) {
    return std::nullopt;
  } else {
    using Candidate = std::variant_alternative_t<Index, Observation>;
    return type == Candidate::kType ? json::decode<Candidate>(line) : decodeAs<Index + 1>(type, line);
  }
}

}  // namespace

std::string encodeObservation(const Observation& observation) {
  return std::visit(
      [](const auto& any) {
        Json line = json::encode(any);
        line["type"] = any.kType;
        return json::dump(line);
      },
      observation);
}

std::optional<Observation> decodeObservation(json::View line) { return decodeAs(line["type"].text(), line); }

}  // namespace ebb::diagnosis
