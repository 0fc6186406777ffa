#include "controller/colocation/model/colocation.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/decode.h"
#include "controller/colocation/model/schema.h"

namespace ebb::colocation {
namespace {

constexpr const char* kStrategyAnnotation = "node.koordinator.sh/colocation-strategy";

constexpr std::array<std::pair<const char*, int64_t Strategy::*>, 4> kRatioLabels{
    {{"node.koordinator.sh/cpu-reclaim-ratio", &Strategy::cpuReclaimPercent},
     {"node.koordinator.sh/memory-reclaim-ratio", &Strategy::memoryReclaimPercent},
     {"node.koordinator.sh/mid-static-cpu-reserved-ratio", &Strategy::midStaticCpuPercent},
     {"node.koordinator.sh/mid-static-memory-reserved-ratio", &Strategy::midStaticMemoryPercent}}};

const schema::Fields& strategyFields() {
  using namespace schema;
  static const Fields kFields{
      field("enable", Type::Flag),
      integer("metricAggregateDurationSeconds", 1),
      integer("metricReportIntervalSeconds", 1),
      object("metricAggregatePolicy", {field("durations", Type::Period, Count::List)}),
      choice("metricMemoryCollectPolicy", {kWithoutPageCache, "usageWithHotPageCache", "usageWithPageCache"}),
      integer("cpuReclaimThresholdPercent", 0),
      integer("memoryReclaimThresholdPercent", 0),
      field("cpuCalculatePolicy", Type::Text),
      field("memoryCalculatePolicy", Type::Text),
      integer("degradeTimeMinutes", 1),
      integer("updateTimeThresholdSeconds", 1),
      field("resourceDiffThreshold", Type::Fraction),
      integer("batchCPUThresholdPercent", 0),
      integer("batchMemoryThresholdPercent", 0),
      percent("midCPUThresholdPercent"),
      percent("midMemoryThresholdPercent"),
      percent("midUnallocatedPercent"),
      field("midReclaimMode", Type::Text),
      integer("midStaticCPUReservedPercent", 0),
      integer("midStaticMemoryReservedPercent", 0),
      field("extensions", Type::Unused)};
  return kFields;
}

// Truncates in floating point, as Koordinator does, so 0.29 gives 28.
std::optional<int64_t> percentOfRatio(std::string_view text) {
  constexpr double kLargestRatio = 1e15;
  double ratio = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), ratio);
  if (error != std::errc{} || end != text.end() || !std::isfinite(ratio) || ratio < 0) return std::nullopt;
  return static_cast<int64_t>(std::min(ratio, kLargestRatio) * 100);
}

// Koordinator treats an unknown value as the first one listed, and so does ebbtrace. It is usually a typo, so
// add a warning.
void noteUnknownWords(json::View strategy, const std::string& path, Warnings& warnings) {
  static const std::map<std::string, std::vector<std::string>> kWords{
      {"cpuCalculatePolicy", {"usage", "maxUsageRequest"}},
      {"memoryCalculatePolicy", {"usage", "request", "maxUsageRequest"}},
      {"midReclaimMode", {"dynamic", "static"}}};
  for (const auto& [key, words] : kWords) {
    const std::string_view word = strategy[key].text();
    if (word.empty() || std::ranges::count(words, word) > 0) continue;
    warnings.push_back(fmt::format("{}{} is \"{}\", not one of {}; it acts as {}", path, key,
                                   truncated(printable(word), 60), join(words, ", "), words.front()));
  }
}

}  // namespace

Duration timesOf(int64_t count, Duration unit) {
  return unit * std::clamp<int64_t>(count, 0, 24h * 3650 / unit);
}

ColocationConfig::ColocationConfig(bool enabledByDefault)
    : defaults_{.enable = enabledByDefault}, strategies_{defaults_} {}

Result<Warnings> ColocationConfig::load(std::string_view text) {
  schema::Fields fields = strategyFields();
  fields.push_back(schema::perNode("nodeConfigs", strategyFields()));
  const schema::Reading reading = EBB_TRY(schema::read(trimmed(text).empty() ? "{}" : text, fields));
  // The key is the entry's path. A value out of range invalidates only its own entry.
  StringMap invalid;
  for (const std::string& complaint : reading.outOfRange) {
    if (!complaint.starts_with("nodeConfigs[")) return Error{Fault::Invalid, complaint};
    invalid.try_emplace(complaint.substr(0, complaint.find('.')), complaint);
  }

  PerNode<Strategy> loaded{defaults_};
  json::decodeInto(reading.document.root(), loaded.cluster);
  Warnings warnings = reading.unknown;
  noteUnknownWords(reading.document.root(), "", warnings);
  size_t index = 0;
  for (const json::View entry : reading.document["nodeConfigs"].items()) {
    const std::string path = fmt::format("nodeConfigs[{}]", index++);
    Strategy strategy = loaded.cluster;
    if (invalid.contains(path)) {
      warnings.push_back(invalid[path] + "; its nodes get the cluster's values");
    } else {
      json::decodeInto(entry, strategy);
      noteUnknownWords(entry, path + ".", warnings);
    }
    loaded.add(entry, path, std::move(strategy), warnings);
  }
  strategies_ = std::move(loaded);
  known_ = true;
  return warnings;
}

Strategy ColocationConfig::merged(const kube::Node& node) const {
  Strategy strategy = strategies_.of(node.meta.labels);
  applyOverrides(node, strategy);
  return strategy;
}

Strategy ColocationConfig::strategyFor(const kube::Node& node) const {
  Strategy strategy = merged(node);
  strategy.enable = strategy.enable && strategies_.cluster.enable;
  return strategy;
}

CollectPolicy ColocationConfig::collectPolicyFor(const kube::Node& node) const {
  const Strategy strategy = merged(node);
  return strategy.enable ? strategy.collect : CollectPolicy();
}

Warnings applyOverrides(const kube::Node& node, Strategy& strategy) {
  Warnings ignored;
  if (const std::string text = valueOf(node.annotations, kStrategyAnnotation); !text.empty()) {
    if (const auto reading = schema::readStrictly(text, strategyFields())) {
      json::decodeInto(reading->document.root(), strategy);
      for (const std::string& unknown : reading->unknown)
        ignored.push_back(fmt::format("annotation {}: {}", kStrategyAnnotation, unknown));
    } else {
      ignored.push_back(
          fmt::format("annotation {} is ignored: {}", kStrategyAnnotation, reading.error().message));
    }
  }
  for (const auto& [name, member] : kRatioLabels) {
    const auto label = node.meta.labels.find(name);
    if (!label) continue;
    if (const auto percent = percentOfRatio(*label)) {
      strategy.*member = *percent;
    } else {
      ignored.push_back(fmt::format("label {} is ignored: \"{}\" is not a ratio such as 0.6", name, *label));
    }
  }
  return ignored;
}

}  // namespace ebb::colocation
