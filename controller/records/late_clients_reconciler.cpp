#include "controller/records/late_clients_reconciler.h"

#include <nlohmann/json.hpp>

namespace ebb::controller {

LateClientsReconciler::LateClientsReconciler(Cluster& cluster) : Reconciler("late-clients", cluster) {
  cluster.podTeardowns.onChange([this](const kube::Change<PodTeardown>& change) {
    if (change.after && change.after->status.awaitsClients()) queue_.add(change.after->meta.name);
  });
}

void LateClientsReconciler::onStartedLeading() {
  for (const auto& record : cluster_.podTeardowns.all()) {
    if (record->status.awaitsClients()) queue_.add(record->meta.name);
  }
}

Result<Requeue> LateClientsReconciler::reconcile(const std::string& name) {
  const auto record = cluster_.podTeardowns.get(name);
  if (!record || !record->status.awaitsClients()) return {};
  const Duration left =
      after(record->status.endedAt(), kLateClientsLimit + kHeartbeatPeriod) - clock().wall();
  if (left > 0s) return Requeue{left};
  const Json patch{{"metadata", {{"resourceVersion", record->meta.resourceVersion}}},
                   {"status", {{"traffic", {{"awaitsClients", nullptr}}}}}};
  EBB_TRY(orGone(client_.mergePatch({kube::kPodTeardowns.resource, name}, patch)));
  return {};
}

}  // namespace ebb::controller
