#include "controller/requeue/feature.h"

#include "controller/requeue/requeuer.h"

namespace ebb::controller {

Feature requeueFeature(Flags& /*flags*/) {
  return [](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    reconcilers.push_back(std::make_unique<RequeueReconciler>(cluster));
    return {};
  };
}

}  // namespace ebb::controller
