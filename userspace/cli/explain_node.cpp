// Computes a node's batch and mid resources as the controller does, and shows each step.
#include "base/encode.h"
#include "cli/explain.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::cli {
namespace {

using colocation::Amount;
using colocation::CapacityResult;

constexpr size_t kMaxChargesShown = 10;

struct NodeExplanation {
  std::string node;
  colocation::Strategy strategy;
  std::optional<CapacityResult> offer;
  std::string reason;                     // why there is no offer
  std::map<std::string, int64_t> onNode;  // the Node's current allocatable values
  std::vector<std::string> warnings;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(node, strategy, offer, reason, onNode, warnings);
  }
};

Result<colocation::Config> readConfig(const kube::Client& client, const colocation::ConfigLocation& location,
                                      std::vector<std::string>& warnings) {
  const auto map = client.get(colocation::kConfigMaps, location.name, location.ns);
  EBB_TRY(orGone(map));
  // Use the same default as a controller that runs with --enable=resources.
  colocation::Config config(/*colocateByDefault=*/true);
  for (const auto& problem : config.load(map ? map->data : StringMap())) {
    if (problem.key == colocation::ColocationConfig::kKey) warnings.push_back(problem.message);
  }
  if (!config.colocation().known())
    warnings.emplace_back(
        "only the controller knows the last good value; these figures are for the defaults");
  return config;
}

Result<NodeExplanation> gatherExplanation(const kube::Client& client, const std::string& name,
                                          const colocation::ConfigLocation& location) {
  const auto node = client.get(kube::kNodes, name);
  if (node.failedWith(Fault::NotFound))
    return fail(Fault::NotFound, "there is no node {}; see `kubectl get nodes`", name);
  if (!node) return node.error();
  const auto metric = client.get(colocation::kNodeMetrics, name);
  EBB_TRY(orGone(metric));
  const auto pods =
      kube::shared(EBB_TRY(client.list(kube::kPods, {.fields = kube::fieldIs("spec.nodeName", name)})));

  NodeExplanation explanation{.node = name, .warnings = colocation::ignoredOverrides(*node)};
  const colocation::Config config = EBB_TRY(readConfig(client, location, explanation.warnings));
  explanation.strategy = config.colocation().strategyFor(*node);
  for (const auto& entry : colocation::extendedResourcesIn(node->allocatable))
    explanation.onNode.insert(entry);
  auto offer = colocation::computeCapacity(*node, pods, metric ? &*metric : nullptr, explanation.strategy,
                                           client.clock().wall());
  if (!offer) {
    explanation.reason = offer.error().message;
    return explanation;
  }
  std::ranges::stable_sort(offer->batch.charges, std::greater(),
                           [](const colocation::Charge& charge) { return charge.amount.memory; });
  explanation.offer = std::move(*offer);
  return explanation;
}

std::string inMebibytes(int64_t bytes) { return fmt::format("{}Mi", bytes / static_cast<int64_t>(kMiB)); }

Row termRow(const std::string& label, Amount amount, const std::string& note = "",
            Style style = Style::Plain) {
  return {{label, style},
          {fmt::format("{:>7}m", amount.cpu), style},
          {fmt::format("{:>10}", inMebibytes(amount.memory)), style},
          {note, Style::Dim}};
}

void addCharges(const std::vector<colocation::Charge>& charges, std::vector<Row>& rows) {
  static const std::map<colocation::ChargeSource, std::string> kNotes{
      {colocation::ChargeSource::Reported, ""},
      {colocation::ChargeSource::Unreported, "not reported yet, so its request is used"},
      {colocation::ChargeSource::Departed, "finished or deleted, but still in the report"}};
  Amount rest;
  for (size_t i = 0; i < charges.size(); ++i) {
    const colocation::Charge& charge = charges[i];
    if (i < kMaxChargesShown) {
      rows.push_back(termRow("    " + charge.pod, charge.amount, kNotes.at(charge.standing), Style::Dim));
    } else {
      rest += charge.amount;
    }
  }
  if (charges.size() > kMaxChargesShown)
    rows.push_back(
        termRow(fmt::format("    {} more", charges.size() - kMaxChargesShown), rest, "", Style::Dim));
}

void addBatch(const CapacityResult& offer, const colocation::Strategy& strategy, std::vector<Row>& rows) {
  const colocation::Batch& batch = offer.batch;
  const bool byRequest = batch.memoryPolicy == colocation::Policy::request;
  rows.insert(
      rows.end(),
      {termRow("  capacity", offer.capacity),
       termRow("- safety margin", batch.margin,
               fmt::format("{}% and {}% may be reclaimed", strategy.cpuReclaimPercent,
                           strategy.memoryReclaimPercent)),
       termRow("- system", batch.withheld,
               byRequest ? "cpu: the larger of these; memory: reserved" : "the larger of these"),
       termRow("    in use", batch.system, "", Style::Dim),
       termRow("    reserved", offer.reserved, "", Style::Dim),
       termRow("- prod and mid pods", batch.pods,
               fmt::format("cpu by {}, memory by {}", nameOf(batch.cpuPolicy), nameOf(batch.memoryPolicy)))});
  addCharges(batch.charges, rows);
  if (batch.origin != batch.uncapped)
    rows.push_back(termRow("- above the batch threshold", batch.uncapped - batch.origin));
  if (batch.thirdParty != Amount()) rows.push_back(termRow("- third parties", batch.thirdParty));
  rows.push_back(termRow("= batch", batch.offered, "", Style::Bold));
}

void addMid(const colocation::Mid& mid, const colocation::Strategy& strategy, std::vector<Row>& rows) {
  rows.emplace_back();
  if (!mid.fixed) {
    rows.push_back(termRow("  reclaimable from prod", smaller(mid.reclaimable, mid.unused),
                           "as predicted by koordlet, at most what is unused"));
    rows.push_back(
        termRow(fmt::format("+ {}% of unallocated", strategy.midUnallocatedPercent), mid.ofUnallocated));
  }
  const std::string cap =
      fmt::format("at most {}% and {}% of capacity", strategy.midCpuCapPercent, strategy.midMemoryCapPercent);
  rows.push_back(termRow("= mid", mid.offered,
                         mid.fixed ? fmt::format("static: {}% and {}%, {}", strategy.midStaticCpuPercent,
                                                 strategy.midStaticMemoryPercent, cap)
                                   : cap,
                         Style::Bold));
}

// Compares the Node's current values with the computed ones.
std::string comparison(const NodeExplanation& explanation) {
  const Resources shown(explanation.onNode.begin(), explanation.onNode.end());
  const Resources computed = explanation.offer ? explanation.offer->resources() : Resources();
  const Amount batch = Amount::of(shown, colocation::kBatchCpu, colocation::kBatchMemory);
  const std::string values =
      shown.empty() ? "no batch resources" : fmt::format("{}m and {}", batch.cpu, inMebibytes(batch.memory));
  if (shown == computed) return values + ", as computed";
  const colocation::Strategy& strategy = explanation.strategy;
  if (colocation::differsMuch(shown, computed, strategy.diffThreshold))
    return values + "; if the difference remains, check that ebb-controller runs with --enable=resources";
  return fmt::format("{}; a change of {:g}% or less waits up to {}", values, strategy.diffThreshold * 100,
                     formatDuration(colocation::timesOf(strategy.updateSeconds, 1s)));
}

void render(const NodeExplanation& explanation, Page& page) {
  if (const auto& offer = explanation.offer) {
    page.line({{fmt::format("node/{} can offer {}m of batch-cpu and {} of batch-memory", explanation.node,
                            offer->batch.offered.cpu, inMebibytes(offer->batch.offered.memory)),
                Style::Bold}});
    page.line();
    std::vector<Row> rows{{"", {"     cpu", Style::Dim}, {"    memory", Style::Dim}}};
    addBatch(*offer, explanation.strategy, rows);
    addMid(offer->mid, explanation.strategy, rows);
    page.table(rows, "  ");
    page.line();
    page.labelled("Usage", fmt::format("reported at {}, valid until {}", formatSeconds(offer->reportedAt),
                                       formatSeconds(offer->staleAfter)));
  } else {
    page.line(
        {{fmt::format("node/{} offers nothing: {}", explanation.node, explanation.reason), Style::Bold}});
    page.line();
  }
  page.labelled("Node has", comparison(explanation));
  for (const std::string& warning : explanation.warnings) page.labelled("Warning", warning);
}

}  // namespace

Result<int> explainNode(Session& session, const Subject& subject, const colocation::ConfigLocation& location,
                        const std::string& format) {
  const kube::Client client = EBB_TRY(session.client());
  const NodeExplanation explanation = EBB_TRY(gatherExplanation(client, subject.name, location));
  printAs(format, json::encode(explanation), [&](Page& page) { render(explanation, page); });
  return 0;
}

}  // namespace ebb::cli
