#include "controller/colocation/node_status.h"

#include <array>

#include <nlohmann/json.hpp>

#include "base/metrics.h"
#include "kube/quantity.h"

namespace ebb::controller {
namespace {

using namespace colocation;

// These are the attempts and waits of koord-manager. The kubelet also writes the status, so conflicts are
// normal.
constexpr int kAttempts = 4;
constexpr kube::BackoffPolicy kRetries{.first = 10ms, .jitter = 0.1, .factor = 5};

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
            {"annotations", {{kOriginAnnotation, json::dump(origin)}}}}},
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
  kube::Backoff backoff("writing the resources of node " + node.name, kRetries);
  for (int attempt = 1;; ++attempt) {
    Result<bool> written = readAndPatch(client, node, extended);
    if (written.failedWith(Fault::NotFound)) return false;
    const bool retries =
        attempt < kAttempts && (written.failedWith(Fault::Conflict) || written.failedWith(Fault::Throttled));
    if (!retries || !client.sleep(backoff.afterFailure(written.error(), client.clock().now())))
      return written;
  }
}

}  // namespace ebb::controller
