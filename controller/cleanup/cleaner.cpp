#include "controller/cleanup/cleaner.h"

#include "base/log.h"
#include "base/metrics.h"
#include "controller/cleanup/api/heartbeats.h"

namespace ebb::controller {
namespace {

constexpr Duration kDiscoveryPeriod = 10s;
constexpr Duration kScanPeriod = 5min;
// A scan reads every cached object, so the events within this time share one scan.
constexpr Duration kScanDelay = 1s;
constexpr Duration kRecheckDelay = 5s;
constexpr size_t kMaxUnsentEvents = 10'000;

constexpr metrics::Metric kBraked{"ebb_cleanup_braked",
                                  "1 while the brake stops the scan for stale objects."};
constexpr metrics::Metric kDeleted{"ebb_cleanup_deleted_total", "Stale objects deleted, by kind."};
constexpr metrics::Metric kDryRuns{"ebb_cleanup_dry_run_total",
                                   "Stale objects that only --cleanup-dry-run kept, by kind."};

}  // namespace

CleanupReconciler::CleanupReconciler(Cluster& cluster, const CleanupOptions& options,
                                     const std::vector<cleanup::Rule>& rules)
    : Reconciler("cleanup", cluster),
      options_(options),
      limit_(static_cast<int>(options.rate), static_cast<int>(options.rate)),
      quarantine_(options.quarantine),
      kinds_(cluster.client, rules, [this](const auto& change) { noteObject(change); }) {
  cluster.nodes.onChange([this](const auto& change) { noteNode(change); });
  metrics::set(kBraked, {}, 0);
}

// An outage that cost this process its Lease may also have kept a live node from renewing its own.
void CleanupReconciler::onStartedLeading() {
  for (const std::string& node : quarantine_.restartQuarantines()) queue_.add(node);
}

void CleanupReconciler::noteNode(const kube::Change<kube::Node>& change) {
  quarantine_.noteNode(change, clock().now());
  if (change.before && change.after) return;
  if (!queue_.enabled()) quarantine_.expire(clock().now());
  if (quarantine_.watched(change.latest().meta.name)) {
    queue_.add(change.latest().meta.name);
  } else if (!change.after || braked_) {
    scan_(kScanDelay);
  }
}

void CleanupReconciler::noteObject(const kube::Change<cleanup::Reference>& change) {
  const std::string& node = change.latest().node;
  if (node.empty() || quarantine_.hasNode(node)) return;
  if (quarantine_.watched(node)) {
    queue_.add(node);
  } else {
    scan_(kScanDelay);
  }
}

Result<Requeue> CleanupReconciler::discover(bool strict) {
  for (const std::string& kind : EBB_TRY(kinds_.discover(client_, strict))) {
    log::info("cleanup: watching {}", kind);
    metrics::count(kDeleted, {{"kind", kind}}, 0);
  }
  return Requeue{kDiscoveryPeriod};
}

Result<Requeue> CleanupReconciler::scan() {
  const Scan found = quarantine_.scan(kinds_.all(), clock().now());
  for (const std::string& node : found.nodes) queue_.add(node);
  metrics::set(kBraked, {}, found.brake ? 1 : 0);
  const bool wasBraked = braked_.exchange(found.brake.has_value());
  if (wasBraked && !found.brake) log::info("cleanup: the brake is off");
  if (wasBraked || !found.brake) return Requeue{kScanPeriod};
  const std::string note = fmt::format(
      "the brake is on, because {}; read the plan with `ebb clean`, and if it is right run "
      "`ebb clean --apply --confirm PLAN_HASH`",
      *found.brake);
  log::warn("cleanup: {}", note);
  announce({.regarding = ownLease(cluster_.ns),
            .reason = "CleanupBraked",
            .action = "Sweep",  // a released value
            .note = note,
            .occasion = formatSeconds(clock().wall())});
  return Requeue{kScanPeriod};
}

Result<Requeue> CleanupReconciler::reconcile(const std::string& node) {
  const std::vector<Candidate> objects = quarantine_.eligible(node, kinds_.of(node));
  if (objects.empty()) return {};
  const cleanup::NodeLiveness liveness = EBB_TRY(cleanup::readLiveness(client_, node));
  const QuarantineReview review = quarantine_.review(node, objects, liveness, clock().now(), clock().wall());

  if (review.foundAlive)
    log::info("cleanup: Node {} is gone, but {}, so its objects stay", node,
              liveness.describe(clock().wall()));

  // An object that cannot be deleted must not keep the others from being deleted.
  Result<Requeue> result = Requeue{review.again};
  for (const Candidate& candidate : review.due) {
    const Result<kube::Removal> removal = remove(candidate, liveness);
    if (removal.failedWith(Fault::Cancelled) || removal.failedWith(Fault::Throttled)) return removal.error();
    if (!removal) {
      if (result) result = removal.error();
    } else if (*removal == kube::Removal::NodeExists) {
      // The Node store is behind. If it misses both the Node's creation and its deletion, no event will
      // follow.
      quarantine_.restartQuarantine(node);
      if (result) result->within(kRecheckDelay);
    } else {
      quarantine_.markHandled(candidate);
    }
  }
  return result;
}

Result<kube::Removal> CleanupReconciler::remove(const Candidate& candidate,
                                                const cleanup::NodeLiveness& liveness) {
  const cleanup::Finding finding =
      cleanup::findingFor(*candidate.rule, *candidate.resource, *candidate.object);
  const Meta& meta = finding.meta;
  const metrics::Labels labels{{"kind", finding.resource.kind}};
  const std::string evidence = fmt::format(
      "{} (uid {}, version {}): {} gives Node {}, {}; quarantine {}; {}", finding.title(), meta.uid,
      meta.resourceVersion, candidate.rule->describeSource(), finding.node,
      quarantine_.watched(finding.node) ? "whose deletion was watched" : "which a scan found missing",
      formatDuration(options_.quarantine), liveness.describe(clock().wall()));
  if (options_.dryRun) {
    metrics::count(kDryRuns, labels);
    log::info("cleanup: dry run: would delete {}", evidence);
    return kube::Removal::Deleted;
  }

  if (!client_.sleep(limit_.take(clock().now()))) return fail(Fault::Cancelled, "stopped");
  const kube::Removal removal =
      EBB_TRY(kube::removeIfNodeGone(client_, finding.ref(), {meta.uid, meta.resourceVersion}, finding.node));
  if (removal != kube::Removal::Deleted) return removal;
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
  return removal;
}

// No later reconcile would send the Event of a deleted object, so a task retries it.
void CleanupReconciler::announce(kube::Event event) {
  if (unsent_.size() == kMaxUnsentEvents) unsent_.pop_front();
  unsent_.push_back(std::move(event));
  if (unsent_.size() == 1 && !sendEvents()) sendEvents_(0s);
}

Result<Requeue> CleanupReconciler::sendEvents() {
  while (!unsent_.empty()) {
    kube::Event event = std::move(unsent_.front());
    unsent_.pop_front();
    const Result<> sent = kube::publishUnlessRefused(client_, event);
    if (sent) continue;
    // The Event moves to the end, in case the error concerns only this Event.
    unsent_.push_back(std::move(event));
    return sent.error();
  }
  return {};
}

}  // namespace ebb::controller
