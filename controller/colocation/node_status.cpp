#include "controller/colocation/node_status.h"

#include <array>

#include <nlohmann/json.hpp>

#include "base/metrics.h"
#include "kube/quantity.h"

namespace ebb::controller {
namespace {

using namespace colocation;

constexpr std::array kRetryWaits{10ms, 50ms, 250ms};

constexpr metrics::Metric kNodeWrites{
    "ebb_node_resource_writes_total",
    "Writes of batch and mid resources to a Node, by action (set or remove)."};

Json patchFor(const Meta& node, const ExtendedResources& extended) {
  Json values = kube::encodeResources(extended.resources);
  for (const char* name : kExtendedResources) values.emplace(name, nullptr);
  const Json origin{{"resources", kube::encodeResources({{kBatchCpu, extended.origin.cpu},
                                                         {kBatchMemory, extended.origin.memory}})}};
  return {{"metadata",
           {{"uid", node.uid},
            {"resourceVersion", node.resourceVersion},
            {"annotations", {{"node.koordinator.sh/originExtendedAllocatable", json::dump(origin)}}}}},
          {"status", {{"capacity", values}, {"allocatable", values}}}};
}

Result<bool> readAndPatch(const kube::Client& client, const Meta& node, const ExtendedResources& extended) {
  const kube::Node fresh = EBB_TRY(client.get(kube::kNodes, node.name));
  if (fresh.meta.uid != node.uid || shows(fresh, extended.resources)) return false;
  EBB_TRY(
      client.mergePatch({kube::kNodes.resource, node.name, "", "status"}, patchFor(fresh.meta, extended)));
  metrics::count(kNodeWrites, {{"action", extended.resources.empty() ? "remove" : "set"}});
  return true;
}

}  // namespace

bool shows(const kube::Node& node, const Resources& extended) {
  return extendedResourcesIn(node.capacity) == extended && extendedResourcesIn(node.allocatable) == extended;
}

Result<bool> writeExtendedResources(const kube::Client& client, const Meta& node,
                                    const ExtendedResources& extended) {
  Result<bool> written = readAndPatch(client, node, extended);
  for (const Duration wait : kRetryWaits) {
    if (!written.failedWith(Fault::Conflict) && !written.failedWith(Fault::Throttled)) break;
    if (!client.clock().sleep(withJitter(wait, 0.1), client.stopToken())) break;
    written = readAndPatch(client, node, extended);
  }
  if (written.failedWith(Fault::NotFound)) return false;
  return written;
}

}  // namespace ebb::controller
