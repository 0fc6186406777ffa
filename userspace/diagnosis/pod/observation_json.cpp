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
        json::Writer line;
        line.open('{');
        line.key("type").text(any.kType);
        json::writeFields(line, any);
        line.close('}');
        return line.take();
      },
      observation);
}

std::optional<Observation> decodeObservation(json::View line) { return decodeAs(line["type"].text(), line); }

}  // namespace ebb::diagnosis
