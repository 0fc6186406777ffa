#include "controller/colocation/model/config.h"

#include "base/encode.h"
#include "controller/colocation/model/reservations.h"
#include "controller/colocation/model/slo_sections.h"
#include "kube/quantity.h"

namespace ebb::colocation {
namespace {

constexpr const char* kBandwidthAnnotation = "node.koordinator.sh/network-bandwidth";
constexpr const char* kBandwidth = "totalNetworkBandwidth";

Json fromText(const std::string& text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

Json overlaid(Json base, json::View overlay) {
  if (!overlay) return base;
  Json patch = overlay.toJson();
  patch.erase("nodeSelector");
  // Koordinator treats an unset bandwidth as zero, so an overlay that sets any field resets the bandwidth.
  if (base.contains(kBandwidth) && !patch.empty()) base[kBandwidth] = "0";
  base.merge_patch(patch);
  return base;
}

Result<PerNode<std::string>> readSection(const SloSection& section, std::string_view text,
                                         Warnings& warnings) {
  const schema::Reading reading = EBB_TRY(schema::readStrictly(text, section.fields));
  const json::Document& document = reading.document;
  warnings = reading.unknown;
  const Json defaults = fromText(section.defaults);
  const bool merges = defaults.is_object();
  const Json cluster =
      merges ? overlaid(defaults, document["clusterStrategy"]) : document["applications"].toJson();
  PerNode<std::string> values{json::dump(cluster)};
  const char* list = merges ? "nodeStrategies" : "nodeConfigs";
  size_t index = 0;
  for (const json::View entry : document[list].items()) {
    values.add(entry, fmt::format("{}[{}]", list, index++),
               merges ? json::dump(overlaid(cluster, entry)) : entry["applications"].serialized(), warnings);
  }
  return values;
}

// Adds the defaults that the API server would add. Otherwise the stored spec would never equal the desired
// one.
void addNetworkDefaults(Json& qosStrategy) {
  for (Json& qosClass : qosStrategy) {
    if (!qosClass.contains("networkQOS")) continue;
    Json block{{"ingressRequest", 0}, {"egressRequest", 0}, {"ingressLimit", 100}, {"egressLimit", 100}};
    block.merge_patch(qosClass["networkQOS"]);
    qosClass["networkQOS"] = std::move(block);
  }
}

// Returns empty text if the node has no bandwidth annotation.
Result<std::string> bandwidthOf(const kube::Node& node) {
  const auto annotation = node.annotations.find(kBandwidthAnnotation);
  if (annotation == node.annotations.end()) return std::string();
  const std::string_view text = trimmed(annotation->second);
  if (kube::parseUnits(text)) return std::string(text);
  return fail(Fault::Invalid,
              "annotation {} is \"{}\", not a quantity such as 10G; the NodeSLO gets no systemStrategy",
              kBandwidthAnnotation, truncated(text, 60));
}

std::vector<Problem> unknownKeysIn(const StringMap& data) {
  std::vector<std::string> known{ColocationConfig::kKey};
  for (const SloSection& section : sloSections()) known.push_back(section.key);
  // Only Koordinator reads these.
  known.insert(known.end(), {"cpu-normalization-config", "resource-amplification-config"});
  std::vector<Problem> problems;
  for (const auto& [key, value] : data) {
    if (problems.size() == schema::kMaxUnknownNames) break;
    if (std::ranges::count(known, key) > 0) continue;
    const std::string nearest = nearestName(key, known);
    // kubectl's --from-file uses the file name as the key, including its extension.
    const bool misnamed = lowercase(key).starts_with(nearest) && !data.contains(nearest);
    problems.push_back(
        {nearest,
         misnamed ? fmt::format("{} is ignored; rename the key to {}", key, nearest)
                  : fmt::format("{} is unknown and is ignored; the nearest known key is {}", key, nearest)});
  }
  return problems;
}

}  // namespace

void ConfigLocation::declareFlags(Flags& flags) {
  flags.option("--config-namespace", ns, "The namespace of Koordinator's ConfigMap");
  flags.option("--slo-config-name", name, "The name of Koordinator's ConfigMap");
}

std::vector<Problem> Config::load(const StringMap& data) {
  std::vector<Problem> problems = unknownKeysIn(data);
  const auto note = [&](const std::string& key, const Result<Warnings>& outcome) {
    const Warnings texts =
        outcome ? *outcome : Warnings{outcome.error().message + "; the last good value stays"};
    for (const std::string& text : texts)
      problems.push_back({key, fmt::format("{}: {}", key, text), !outcome});
  };
  const auto loadSection = [&](const SloSection& section) -> Result<Warnings> {
    Warnings warnings;
    auto values =
        EBB_TRY(readSection(section, data.contains(section.key) ? data.at(section.key) : "{}", warnings));
    sections_[section.key] = std::move(values);
    return warnings;
  };
  note(ColocationConfig::kKey, colocation_.load(valueOf(data, ColocationConfig::kKey)));
  for (const SloSection& section : sloSections()) note(section.key, loadSection(section));
  std::ranges::stable_sort(problems, std::greater(), &Problem::invalidatesKey);
  return problems;
}

Json Config::metricSpec(const kube::Node& node, const Json& current) const {
  if (!colocation_.known() && current.is_object()) return current;
  return {{"metricCollectPolicy", json::encode(colocation_.collectPolicyFor(node))}};
}

Json Config::sloSpec(const kube::Node& node, const Json& current) const {
  Json spec = Json::object();
  for (const SloSection& section : sloSections()) {
    Json value =
        current.contains(section.specField) ? current[section.specField] : fromText(section.defaults);
    if (const auto good = sections_.find(section.key); good != sections_.end())
      value = fromText(good->second.of(node.meta.labels));
    if (!value.is_null()) spec[section.specField] = std::move(value);
  }
  addNetworkDefaults(spec["resourceQOSStrategy"]);
  if (const auto bandwidth = bandwidthOf(node); !bandwidth) {
    spec.erase("systemStrategy");
  } else if (!bandwidth->empty()) {
    spec["systemStrategy"][kBandwidth] = *bandwidth;
  }
  if (current.contains("extensions")) spec["extensions"] = current["extensions"];
  return spec;
}

Warnings ignoredOverrides(const kube::Node& node) {
  Strategy scratch;
  Warnings ignored = applyOverrides(node, scratch);
  if (const auto bandwidth = bandwidthOf(node); !bandwidth) ignored.push_back(bandwidth.error().message);
  for (const auto& amount : {annotatedReservation(node), thirdPartyBatch(node)}) {
    if (!amount) ignored.push_back(amount.error().message);
  }
  return ignored;
}

}  // namespace ebb::colocation
