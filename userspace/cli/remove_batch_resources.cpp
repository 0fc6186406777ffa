// Implements `ebb remove-batch-resources`, for Nodes whose batch and mid resources no program maintains.
#include "base/encode.h"
#include "cli/batch_resources.h"
#include "cli/commands.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::cli {
namespace {

struct RemovalOptions {
  bool apply = false;
  std::string format;
  colocation::ConfigLocation location;
};

struct Removal {
  std::string node;
  bool removed = false;
  std::string error;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(node, removed, error); }
};

Result<> removeBatchResourcesFrom(const kube::Client& client, const Meta& node) {
  Json none;
  for (const char* name : colocation::kExtendedResources) none[name] = nullptr;
  const Json patch{
      {"metadata", {{"uid", node.uid}, {"annotations", {{colocation::kOriginAnnotation, nullptr}}}}},
      {"status", {{"capacity", none}, {"allocatable", none}}}};
  return orGone(client.mergePatch({kube::kNodes.resource, node.name, "", "status"}, patch));
}

void drawRemovals(const std::vector<Removal>& removals, bool applied, Page& page) {
  for (const auto& [node, removed, error] : removals) {
    const char* outcome = removed ? "batch and mid resources removed" : "has batch or mid resources";
    page.line({fmt::format("node/{}: {}", node, error.empty() ? outcome : error)});
  }
  if (removals.empty()) {
    page.line({"No Node has batch or mid resources."});
  } else if (!applied) {
    page.line({"Nothing was changed. To remove them, add --apply."});
  }
}

Result<int> removeBatchResources(Session& session, const RemovalOptions& options) {
  const kube::Client client = EBB_TRY(session.client());
  const std::string maintainer = EBB_TRY(findMaintainer(client, session.ownNamespace(), options.location));
  if (!maintainer.empty()) {
    return fail(
        Fault::Conflict,
        "{} maintains the batch resources and would write them again; to remove them, set \"enable\" to "
        "false in colocation-config",
        maintainer);
  }
  std::vector<Removal> removals;
  size_t failures = 0;
  for (const kube::Node& node : EBB_TRY(client.list(kube::kNodes))) {
    if (!hasBatchResources(node)) continue;
    const Result<> written = options.apply ? removeBatchResourcesFrom(client, node.meta) : Result<>();
    removals.push_back({node.meta.name, options.apply && written, written ? "" : written.error().message});
    if (!written) ++failures;
  }
  printAs(options.format, json::encode(removals),
          [&](Page& page) { drawRemovals(removals, options.apply, page); });
  if (failures > 0) return fail(Fault::Unavailable, "the resources remain on {}", counted(failures, "node"));
  return 0;
}

}  // namespace

Command removeBatchResourcesCommand(Flags& program) {
  const auto options = std::make_shared<RemovalOptions>();
  Flags flags =
      program.command(kRemoveBatchResources,
                      "List Nodes with batch resources that nobody maintains; with --apply, remove those");
  flags.option("--apply", options->apply, "Remove the batch and mid resources from the Nodes");
  declareOutput(flags, options->format);
  options->location.declareFlags(flags);
  return {flags, [options](Session& session) { return removeBatchResources(session, *options); }};
}

}  // namespace ebb::cli
