#include "controller/cleanup/feature.h"

#include "controller/cleanup/cleaner.h"

namespace ebb::controller {

Feature cleanupFeature(Flags& flags) {
  const auto options = std::make_shared<CleanupOptions>();
  flags.option("--cleanup-rules", options->rules, "A YAML file of rules for more kinds");
  flags.option("--cleanup-quarantine", options->quarantine,
               "How long to wait for the usual cleaner of a stale object");
  flags.option("--cleanup-dry-run", options->dryRun, "Log what would be deleted, and delete nothing");
  flags.option("--cleanup-rate", options->rate, "The most deletions in a second");
  return [options](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    constexpr uint32_t kHighestRate = 1000;
    if (options->rate == 0 || options->rate > kHighestRate)
      return fail(Fault::Invalid, "--cleanup-rate must be from 1 to {}", kHighestRate);
    const std::vector<cleanup::Rule> rules = EBB_TRY(cleanup::loadRules(options->rules));
    EBB_TRY(reconcilers.add<CleanupReconciler>(cluster, *options, rules).discover(/*strict=*/true));
    return {};
  };
}

}  // namespace ebb::controller
