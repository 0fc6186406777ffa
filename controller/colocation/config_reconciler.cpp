#include "controller/colocation/config_reconciler.h"

#include "base/log.h"
#include "base/metrics.h"
#include "kube/events.h"

namespace ebb::controller {
namespace {

using colocation::kManagerLease;

// Each problem becomes an Event, and one ConfigMap can hold thousands of bad entries.
constexpr size_t kMaxProblemsTold = 20;

constexpr metrics::Metric kConfigProblems{"ebb_slo_config_problems",
                                          "Mistakes in Koordinator's ConfigMap as it is now."};
constexpr metrics::Metric kLeftToManager{"ebb_slo_standing_down", "1 while koord-manager is active."};

}  // namespace

ConfigReconciler::ConfigReconciler(Cluster& cluster, colocation::ConfigLocation location)
    : Reconciler("colocation", cluster),
      location_(std::move(location)),
      manager_(cluster, location_.ns, kManagerLease, [this] { followManager_(0s); }) {
  configMaps_.onChange([this](const auto& /*change*/) { reload(); });
  configMaps_.onSync([this] { reload(); });
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (!change.after) return;
    const colocation::Warnings ignored = colocation::ignoredOverrides(*change.after);
    if (!ignored.empty() && (!change.before || ignored != colocation::ignoredOverrides(*change.before)))
      queue_.add(change.after->meta.name);
  });
  cluster.watches.add(configMaps_, {.resource = colocation::kConfigMaps.resource,
                                    .ns = location_.ns,
                                    .fields = kube::fieldIs("metadata.name", location_.name)});
}

std::shared_ptr<const colocation::Config> ConfigReconciler::current() const {
  if (manager_.activeFor() > Duration::zero()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return config_;
}

void ConfigReconciler::announceChange() const {
  for (const auto& handler : handlers_) handler();
}

// This runs on the watch's thread, so a standby sees every valid version, and no reconciler runs before the
// first.
void ConfigReconciler::reload() {
  const auto map = configMaps_.get(keyOf(location_.ns, location_.name));
  const StringMap data = map ? map->data : StringMap();
  if (std::exchange(loaded_, data) == data) return;
  // No other thread replaces config_, so it can be read here without the lock.
  auto config = std::make_shared<colocation::Config>(*config_);
  std::vector<colocation::Problem> problems = config->load(data);
  metrics::set(kConfigProblems, {}, static_cast<double>(problems.size()));
  problems.resize(std::min(problems.size(), kMaxProblemsTold));
  for (const auto& problem : problems)
    log::warn("ConfigMap {}/{}: {}", location_.ns, location_.name, problem.message);
  {
    const std::scoped_lock lock(mutex_);
    config_ = std::move(config);
    problems_ = std::move(problems);
  }
  reportProblems_(0s);
  announceChange();
}

void ConfigReconciler::onStartedLeading() {
  for (const auto& node : cluster_.nodes.all()) queue_.add(node->meta.name);
}

Result<Requeue> ConfigReconciler::followManager() {
  const Duration left = manager_.activeFor();
  metrics::set(kLeftToManager, {}, left > Duration() ? 1 : 0);
  if (left == Duration()) {
    if (std::exchange(saidStandingDown_, false))
      log::info("koord-manager no longer renews its Lease, so this controller takes over");
    // The reconcilers dropped their keys while koord-manager was active.
    announceChange();
    return {};
  }

  const auto lease = manager_.lease();
  if (!lease || std::exchange(saidStandingDown_, true)) return Requeue{left};
  const std::string note = fmt::format(
      "standing down: koord-manager ({}) holds the Lease {}, so NodeMetrics, NodeSLOs and batch resources "
      "are left to it",
      lease->holder, lease->meta.key());
  log::warn("{}", note);
  EBB_TRY(kube::publish(client_, {.regarding = {kube::kLeases.resource, kManagerLease, location_.ns},
                                  .uid = lease->meta.uid,
                                  .reason = "StandingDown",
                                  .action = "Reconcile",
                                  .note = "ebb-controller is " + note,
                                  .occasion = lease->holder}));
  return Requeue{left};
}

Result<Requeue> ConfigReconciler::reportProblems() {
  const auto map = configMaps_.get(keyOf(location_.ns, location_.name));
  if (!map) return {};
  std::unique_lock lock(mutex_);
  const std::vector<colocation::Problem> problems = problems_;
  lock.unlock();
  for (const colocation::Problem& problem : problems) {
    const bool colocation = problem.key == colocation::ColocationConfig::kKey;
    EBB_TRY(kube::publish(client_,
                          {.regarding = {colocation::kConfigMaps.resource, location_.name, location_.ns},
                           .uid = map->meta.uid,
                           .reason = colocation ? "ColocationCfgUnmarshalFailed" : "SLOCfgUnmarshalFailed",
                           .action = "Load",
                           .note = problem.message,
                           .occasion = map->meta.resourceVersion + problem.message}));
  }
  return {};
}

Result<Requeue> ConfigReconciler::reconcile(const std::string& name) {
  const auto node = cluster_.nodes.get(name);
  if (!node) return {};
  for (const std::string& warning : colocation::ignoredOverrides(*node)) {
    log::warn("node {}: {}", name, warning);
    EBB_TRY(kube::publish(client_, {.regarding = {kube::kNodes.resource, name},
                                    .uid = node->meta.uid,
                                    .reason = "ColocationOverrideIgnored",
                                    .action = "Load",
                                    .note = warning,
                                    .occasion = warning}));
  }
  return {};
}

}  // namespace ebb::controller
