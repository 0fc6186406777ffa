#include "controller/records/feature.h"

#include "controller/records/api_only_reconciler.h"
#include "controller/records/expiry.h"
#include "controller/records/exporter.h"
#include "controller/records/node_reconciler.h"

namespace ebb::controller {

Feature teardownFeature(Flags& flags) {
  auto retention = std::make_shared<Retention>();
  flags.option("--keep-for", retention->age, "How long finished records are kept");
  flags.option("--keep-records", retention->count,
               "How many records of each kind are kept; healthy ones go first, open ones never");
  return [retention](Cluster& cluster, Jobs& jobs) -> Result<> {
    auto shared = std::make_shared<TeardownState>(cluster);
    jobs.push_back(std::make_unique<NodeJob>(cluster, shared));
    jobs.push_back(std::make_unique<StandIn>(cluster, shared));
    jobs.push_back(std::make_unique<Announcer>(cluster, shared));
    jobs.push_back(std::make_unique<Expiry>(cluster, shared, *retention));
    return {};
  };
}

}  // namespace ebb::controller
