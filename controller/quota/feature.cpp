#include "controller/quota/feature.h"

#include "controller/quota/admission_reconciler.h"
#include "controller/quota/status_reconciler.h"
#include "controller/quota/wait_reconciler.h"

namespace ebb::controller {

Feature quotaFeature(Flags& flags) {
  const auto release = std::make_shared<std::string>(quota::spelling(quota::Release::Exited));
  std::vector<std::string> choices;
  for (const std::string_view name : namesOf<quota::Release>()) choices.push_back(lowercase(name));
  flags.choice("--quota-release", *release, choices,
               "When a terminating pod stops counting against its quota");
  return [release](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    const auto cache =
        std::make_shared<QuotaCache>(cluster, quota::releaseSpelt(*release).value_or(quota::Release::Exited));
    reconcilers.add<AdmissionReconciler>(cluster, cache);
    reconcilers.add<QuotaStatusReconciler>(cluster, cache);
    reconcilers.add<QuotaWaitReconciler>(cluster, cache);
    return {};
  };
}

}  // namespace ebb::controller
