#include "controller/cleanup/cleaner.h"

#include "base/log.h"
#include "base/metrics.h"
#include "controller/cleanup/api/heartbeats.h"
#include "kube/guarded_delete.h"

namespace ebb::controller {
namespace {

// No Node's name has a slash.
constexpr const char* kDiscoverKey = "/discover";
constexpr const char* kSweepKey = "/sweep";
constexpr const char* kEventsKey = "/events";

constexpr Duration kDiscoveryPeriod = 10s;
constexpr Duration kSweepPeriod = 5min;
// A sweep walks all that is cached, so the events of this long share one.
constexpr Duration kSweepDelay = 1s;
constexpr Duration kSecondLook = 5s;
constexpr size_t kMaxUnsentEvents = 10'000;

constexpr metrics::Metric kBraked{"ebb_cleanup_braked",
                                  "1 while the brake stops the sweep for stale objects."};
constexpr metrics::Metric kDeleted{"ebb_cleanup_deleted_total", "Stale objects deleted, by kind."};
constexpr metrics::Metric kDryRuns{"ebb_cleanup_dry_run_total",
                                   "Stale objects that only --cleanup-dry-run kept, by kind."};

}  // namespace

CleanupReconciler::CleanupReconciler(Cluster& cluster, const CleanupOptions& options,
                                     const std::vector<cleanup::Rule>& rules)
    : Reconciler("cleanup", cluster.clock()),
      cluster_(cluster),
      options_(options),
      limit_(static_cast<int>(options.rate), static_cast<int>(options.rate)),
      quarantine_(options.quarantine),
      kinds_(cluster.client, rules, [this](const auto& change) { noteObject(change); }) {
  cluster.nodes.onChange([this](const auto& change) { noteNode(change); });
  metrics::set(kBraked, {}, 0);
  queue().add(kSweepKey);
}

void CleanupReconciler::noteNode(const kube::Change<kube::Node>& change) {
  quarantine_.noteNode(change, cluster_.clock().now());
  if (change.before && change.after) return;
  if (quarantine_.watched(change.latest().meta.name)) {
    queue().add(change.latest().meta.name);
  } else if (!change.after || braked_) {
    queue().add(kSweepKey, kSweepDelay);
  }
}

void CleanupReconciler::noteObject(const kube::Change<cleanup::Reference>& change) {
  const std::string& node = change.latest().node;
  if (node.empty() || quarantine_.hasNode(node)) return;
  if (quarantine_.watched(node)) {
    queue().add(node);
  } else {
    queue().add(kSweepKey, kSweepDelay);
  }
}

Result<> CleanupReconciler::reconcile(const std::string& key) {
  if (key == kDiscoverKey) return discover(/*strict=*/false);
  if (key == kEventsKey) return sendEvents();
  if (key != kSweepKey) return clean(key);
  sweep();
  return {};
}

Result<> CleanupReconciler::discover(bool strict) {
  queue().add(kDiscoverKey, kDiscoveryPeriod);
  for (const std::string& kind : EBB_TRY(kinds_.discover(strict))) {
    log::info("cleanup: watching {}", kind);
    metrics::count(kDeleted, {{"kind", kind}}, 0);
  }
  return {};
}

void CleanupReconciler::sweep() {
  queue().add(kSweepKey, kSweepPeriod);
  const Sweep sweep = quarantine_.sweep(kinds_.all(), cluster_.clock().now());
  for (const std::string& node : sweep.nodes) queue().add(node);
  metrics::set(kBraked, {}, sweep.brake ? 1 : 0);
  if (braked_.exchange(sweep.brake.has_value()) == sweep.brake.has_value()) return;
  if (!sweep.brake) {
    log::info("cleanup: the brake is off");
    return;
  }
  const std::string note = fmt::format(
      "the brake is on, as {}; read the plan with `ebb clean`, and if it is right run "
      "`ebb clean --apply --confirm PLAN_HASH`",
      *sweep.brake);
  log::warn("cleanup: {}", note);
  announce({.regarding = {kube::kLeases.resource, "ebb-controller", cluster_.ns},
            .reason = "CleanupBraked",
            .action = "Sweep",
            .note = note,
            .occasion = formatSeconds(cluster_.clock().wall())});
}

Result<> CleanupReconciler::clean(const std::string& node) {
  const std::vector<Candidate> objects = quarantine_.admitted(node, kinds_.of(node));
  if (objects.empty()) return {};
  const Clock& clock = cluster_.clock();
  const cleanup::NodeLiveness liveness = EBB_TRY(cleanup::readLiveness(cluster_.client, node));
  const QuarantineReview verdict = quarantine_.review(node, objects, liveness, clock.now(), clock.wall());
  if (verdict.again) queue().add(node, *verdict.again);
  if (verdict.foundAlive)
    log::info("cleanup: Node {} is gone, but {}; leaving its objects", node, liveness.describe(clock.wall()));

  // A kind that may not be deleted must not shield the others.
  Result<> result;
  for (const Candidate& candidate : verdict.due) {
    Result<> removed = remove(candidate, liveness);
    if (removed) continue;
    if (!removed.failedWith(Fault::Forbidden) && !removed.failedWith(Fault::Invalid)) return removed;
    result = std::move(removed);
  }
  return result;
}

Result<> CleanupReconciler::remove(const Candidate& candidate, const cleanup::NodeLiveness& liveness) {
  const kube::Client& client = cluster_.client;
  const Clock& clock = client.clock();
  const cleanup::Finding finding = cleanup::judge(*candidate.rule, *candidate.resource, *candidate.object);
  const Meta& meta = finding.meta;
  const metrics::Labels labels{{"kind", finding.resource.kind}};
  const std::string evidence = fmt::format(
      "{} (uid {}, version {}): {} gives Node {}, {}; quarantine {}; {}", finding.title(), meta.uid,
      meta.resourceVersion, candidate.rule->describeSource(), finding.node,
      quarantine_.watched(finding.node) ? "whose deletion was watched" : "which a sweep found missing",
      formatDuration(options_.quarantine), liveness.describe(clock.wall()));
  if (options_.dryRun) {
    quarantine_.dismiss(candidate);
    metrics::count(kDryRuns, labels);
    log::info("cleanup: dry run: would delete {}", evidence);
    return {};
  }

  if (!clock.sleep(limit_.take(clock.now()), client.stopToken())) return fail(Fault::Cancelled, "stopped");
  if (!EBB_TRY(
          kube::removeIfNodeGone(client, finding.ref(), {meta.uid, meta.resourceVersion}, finding.node))) {
    // A cache is behind. If it skips a Node's whole life, no event will come.
    quarantine_.restartQuarantine(finding.node);
    queue().add(finding.node, kSecondLook);
    return {};
  }
  quarantine_.dismiss(candidate);
  metrics::count(kDeleted, labels);
  const std::string note = fmt::format("deleted {}; a live read found no such Node", evidence);
  log::info("cleanup: {}", note);
  cluster_.noteCleaned(finding.node, finding.resource.kind + "/" + meta.name);
  announce({.regarding = finding.ref(),
            .uid = meta.uid,
            .reason = "StaleObjectDeleted",
            .action = "Delete",
            .note = note,
            .warning = false});
  return {};
}

// The object is gone, so no later reconcile would send its Event: that has a key of its own to retry.
void CleanupReconciler::announce(kube::Event event) {
  if (unsent_.size() == kMaxUnsentEvents) unsent_.pop_front();
  unsent_.push_back(std::move(event));
  if (unsent_.size() == 1 && !sendEvents()) queue().add(kEventsKey);
}

Result<> CleanupReconciler::sendEvents() {
  while (!unsent_.empty()) {
    Result<> sent = kube::publish(cluster_.client, unsent_.front());
    // One that is refused, as by a namespace's quota, must not hold up the rest for ever.
    const bool refused = sent.failedWith(Fault::Invalid) || sent.failedWith(Fault::Forbidden);
    if (sent || refused) unsent_.pop_front();
    if (!sent) return sent;
  }
  return {};
}

}  // namespace ebb::controller
