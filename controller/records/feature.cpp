#include "controller/records/feature.h"

#include "controller/records/api_only_reconciler.h"
#include "controller/records/expiry.h"
#include "controller/records/exporter.h"
#include "controller/records/node_reconciler.h"

namespace ebb::controller {

Feature recordsFeature(Flags& flags) {
  auto retention = std::make_shared<Retention>();
  flags.option("--keep-for", retention->age, "How long finished records are kept");
  flags.option("--keep-records", retention->count,
               "How many records of each kind are kept; healthy ones go first, open ones never");
  return [retention](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    auto shared = std::make_shared<DeletionTracker>(cluster);
    reconcilers.push_back(std::make_unique<NodeTeardownReconciler>(cluster, shared));
    reconcilers.push_back(std::make_unique<ApiOnlyReconciler>(cluster, shared));
    reconcilers.push_back(std::make_unique<RecordExporter>(cluster, shared));
    reconcilers.push_back(std::make_unique<ExpiryReconciler>(cluster, shared, *retention));
    return {};
  };
}

}  // namespace ebb::controller
