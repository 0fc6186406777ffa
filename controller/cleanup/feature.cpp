#include "controller/cleanup/feature.h"

#include "controller/cleanup/cleaner.h"

namespace ebb::controller {

Feature cleanupFeature(Flags& flags) {
  const auto options = std::make_shared<CleanupOptions>();
  flags.option("--cleanup-rules", options->rules, "A YAML file of rules for more kinds");
  flags.option("--cleanup-quarantine", options->quarantine,
               "How long a stale object is left to its usual cleaner");
  flags.option("--cleanup-dry-run", options->dryRun, "Log what would be deleted, and delete nothing");
  flags.option("--cleanup-rate", options->rate, "The most deletions in a second");
  return [options](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    constexpr uint32_t kHighestRate = 1000;
    if (options->rate == 0 || options->rate > kHighestRate)
      return fail(Fault::Invalid, "--cleanup-rate must be from 1 to {}", kHighestRate);
    const std::vector<cleanup::Rule> rules = EBB_TRY(cleanup::loadRules(options->rules));
    auto cleaner = std::make_unique<CleanupReconciler>(cluster, *options, rules);
    // Kept even if it fails to start: the Node store has its handler by now.
    Result<> started = cleaner->start();
    reconcilers.push_back(std::move(cleaner));
    return started;
  };
}

}  // namespace ebb::controller
