#include "controller/colocation/node_status.h"

#include <array>

#include <nlohmann/json.hpp>

#include "base/metrics.h"
#include "kube/quantity.h"

namespace ebb::controller {
namespace {

using namespace koordinator;

constexpr std::array kRetryWaits{10ms, 50ms, 250ms};

constexpr metrics::Metric kNodeWrites{
    "ebb_node_resource_writes_total",
    "Writes of batch and mid resources to a Node, by action (set or remove)."};

Json patchFor(const Meta& node, const Lent& lent) {
  Json values = kube::encodeResources(lent.resources);
  for (const char* name : kLentResources) values.emplace(name, nullptr);
  const Json origin{{"resources", kube::encodeResources(
                                      {{kBatchCpu, lent.origin.cpu}, {kBatchMemory, lent.origin.memory}})}};
  return {{"metadata",
           {{"uid", node.uid},
            {"resourceVersion", node.resourceVersion},
            {"annotations", {{"node.koordinator.sh/originExtendedAllocatable", json::dump(origin)}}}}},
          {"status", {{"capacity", values}, {"allocatable", values}}}};
}

Result<bool> readAndPatch(const kube::Client& client, const Meta& node, const Lent& lent) {
  const kube::Node fresh = EBB_TRY(client.get(kube::kNodes, node.name));
  if (fresh.meta.uid != node.uid || shows(fresh, lent.resources)) return false;
  EBB_TRY(client.mergePatch({kube::kNodes.resource, node.name, "", "status"}, patchFor(fresh.meta, lent)));
  metrics::count(kNodeWrites, {{"action", lent.resources.empty() ? "remove" : "set"}});
  return true;
}

}  // namespace

bool shows(const kube::Node& node, const Resources& lent) {
  return lentIn(node.capacity) == lent && lentIn(node.allocatable) == lent;
}

Result<bool> writeLent(const kube::Client& client, const Meta& node, const Lent& lent) {
  Result<bool> written = readAndPatch(client, node, lent);
  for (const Duration wait : kRetryWaits) {
    if (!written.failedWith(Fault::Conflict) && !written.failedWith(Fault::Throttled)) break;
    if (!client.clock().sleep(withJitter(wait, 0.1), client.stopToken())) break;
    written = readAndPatch(client, node, lent);
  }
  if (written.failedWith(Fault::NotFound)) return false;
  return written;
}

}  // namespace ebb::controller
