#include "controller/requeue/feature.h"

#include "controller/requeue/requeuer.h"

namespace ebb::controller {

Feature requeueFeature(Flags& /*flags*/) {
  return [](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    reconcilers.add<RequeueReconciler>(cluster);
    return {};
  };
}

}  // namespace ebb::controller
