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

// A capture or a state file of 0.1.0 has the arrivals of the whole pod, and none for its ports.
void migrateArrivals(Traffic& traffic) {
  if (!traffic.stored.lastAt || traffic.ports.empty()) return;
  for (PortTraffic& port : traffic.ports) port.activity.lastArrivalAt = traffic.stored.lastAt;
  traffic.ports.front().activity.arrivals = traffic.stored.arrivals.value_or(0);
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

std::optional<Observation> decodeObservation(json::View line) {
  auto observation = decodeAs(line["type"].text(), line);
  auto* read = observation ? std::get_if<Occupancy>(&*observation) : nullptr;
  if (read != nullptr && read->traffic) migrateArrivals(*read->traffic);
  return observation;
}

}  // namespace ebb::diagnosis
