#include "cli/batch_resources.h"

#include "cli/lookup.h"
#include "controller/colocation/model/capacity.h"

namespace ebb::cli {
namespace {

// As in the controller, a program counts as active for two lease durations after its last renewal.
bool isHeld(const kube::Lease& lease, WallTime now) {
  return !lease.holder.empty() &&
         lease.renewedAt.value_or(now) > after(now, -colocation::timesOf(lease.durationSeconds, 2s));
}

}  // namespace

Result<std::string> findMaintainer(const kube::Client& client, const std::string& ns,
                                   const colocation::ConfigLocation& location) {
  const auto manager = EBB_TRY(getIfThere(client, kube::kLeases, colocation::kManagerLease, location.ns));
  if (manager && isHeld(*manager, client.clock().wall())) return std::string("koord-manager");
  const auto ours = client.get({kube::kLeases.resource, "ebb-controller", ns});
  EBB_TRY(orGone(ours));
  if (!ours || !isHeld(kube::parseLease(ours->root()), client.clock().wall())) return std::string();
  const json::View features = (*ours)["metadata"]["annotations"][kube::kFeaturesAnnotation];
  return std::string(std::ranges::count(split(features.text(), ","), "resources") > 0 ? "ebb-controller"
                                                                                      : "");
}

bool hasBatchResources(const kube::Node& node) {
  return !colocation::extendedResourcesIn(node.capacity).empty() ||
         !colocation::extendedResourcesIn(node.allocatable).empty();
}

}  // namespace ebb::cli
