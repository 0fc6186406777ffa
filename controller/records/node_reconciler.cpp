#include "controller/records/node_reconciler.h"

#include <algorithm>

#include "base/encode.h"
#include "base/metrics.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/node/settling.h"
#include "kube/guarded_delete.h"

namespace ebb::controller {
namespace {

// A drain changes a pod every few milliseconds, so only a new outcome, cause or harm is written at once.
constexpr Duration kMinBetweenWrites = 1s;
// If the store lacks an open record this long after it was written, someone has deleted it.
constexpr Duration kMaxStoreLag = 2s;
constexpr size_t kMaxCleaned = 256;

constexpr metrics::Metric kOpen{"ebb_node_teardowns_open",
                                "Open node teardowns, by the cause that delays them now."};
constexpr metrics::Metric kOldestOpen{"ebb_oldest_node_teardown_start_time_seconds",
                                      "When the oldest of those teardowns began; 0 if there is none."};

std::string verdictOf(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  std::set<std::string> causes;
  for (const Cause& cause : status.causes)
    causes.insert(fmt::format("{} {} {}", nameOf(cause.code), cause.culprit, cause.warns()));
  for (const Harm& harm : status.harms) causes.insert(fmt::format("{} {}", nameOf(harm.code), harm.warns()));
  return fmt::format("{} {} {} {}", record.spec.episode, status.outcome ? nameOf(*status.outcome) : "",
                     status.nodeGoneMs.has_value(), join({causes.begin(), causes.end()}, ","));
}

// Returns the record without the fields that change only because time passes.
std::string contentOf(NodeTeardown::Status status) {
  if (!status.complete()) {
    status.durationMs = 0;
    for (Phase& phase : status.phases) phase.durationMs = 0;
    if (!status.steps.empty()) status.steps.back().endMs = 0;
    for (Cause& cause : status.causes) {
      cause.costMs = 0;
      if (auto& wait = cause.waitingOn; wait && wait->idleMs)
        *wait = {wait->kind, wait->process, "", 0, wait->facts};
    }
  }
  return json::dump(json::encode(status));
}

// Another process may have written the record, so only the wall clock can give its age.
diagnosis::Episode resumed(const NodeTeardown& stored, const diagnosis::NodeFacts& facts) {
  return {stored, facts.now - std::max<Duration>(facts.wall - stored.status.startedAt,
                                                 std::chrono::milliseconds(stored.status.durationMs))};
}

}  // namespace

NodeTeardownReconciler::NodeTeardownReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker)
    : Reconciler("node-teardown", cluster), deletions_(std::move(tracker)) {
  // Nearly all pods are deleted from nodes that are not being drained, and those are skipped.
  const auto wake = [this](const std::string& name) {
    const auto node = cluster_.nodes.get(name);
    if (!node || node->meta.deleting() || !diagnosis::cordonOf(*node).empty() ||
        !deletions_->nodeTeardowns.indexed(name).empty())
      queue_.add(name);
  };
  deletions_->onChange(wake);
  // A deletion is always queued, because a new Node may have the same name by now.
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (!change.after) queue_.add(change.before->meta.name);
  });
  cluster.podTeardowns.onChange([wake](const kube::Change<PodTeardown>& change) {
    if (change.after) wake(change.after->spec.node.name);
  });
  deletions_->nodeTeardowns.onChange([this](const kube::Change<NodeTeardown>& change) {
    queue_.add(change.latest().spec.node.name);
    show_(1s);
  });
  deletions_->attachments.onChange([wake](const auto& change) { wake(change.latest().node); });
  deletions_->claims.onChange([wake](const auto& change) {
    if (!change.latest().node.empty()) wake(change.latest().node);
  });
  cluster.tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    if (!change.before) queue_.add(change.after->meta.name);
  });
  cluster.noteCleaned = [this](const std::string& node, const std::string& object) {
    const std::scoped_lock lock(mutex_);
    cleaned_[node].push_back(object);
    queue_.add(node);
  };
}

void NodeTeardownReconciler::onStartedLeading() {
  tracked_.clear();
  for (const std::string& name : deletions_->nodeNames()) queue_.add(name);
  for (const auto& record : deletions_->nodeTeardowns.all()) queue_.add(record->spec.node.name);
  for (const auto& tracer : cluster_.tracers.all()) queue_.add(tracer->meta.name);
}

Result<Requeue> NodeTeardownReconciler::reconcile(const std::string& name) {
  const ObservedDeletions deletions = deletions_->of(name);
  const auto stored = deletions_->nodeTeardowns.indexed(name);
  const auto nodes = nodesNamed(name, deletions, stored);
  Requeue requeue;
  for (const auto& [uid, latest] : nodes) EBB_TRY(update({name, uid}, latest, deletions, requeue));
  // A node can be drained again before its last episode has settled.
  for (const auto& record : stored) {
    const auto follows = [&](const auto& other) {
      return other->spec.node.uid == record->spec.node.uid && other->spec.episode > record->spec.episode;
    };
    if (!record->status.complete() || diagnosis::isSettled(*record) || std::ranges::none_of(stored, follows))
      continue;
    EBB_TRY(settleEarlier(*record, deletions));
    requeue.within(1s);
  }
  if (nodes.empty()) {
    // A record can be deleted before `update` lets go of it.
    std::erase_if(tracked_,
                  [&](const auto& entry) { return entry.second.episode.record.spec.node.name == name; });
    const std::scoped_lock lock(mutex_);
    cleaned_.erase(name);
  }

  const auto tracer = cluster_.tracers.get(name);
  if (!tracer || cluster_.nodes.get(name)) return requeue;
  if (const Duration present = cluster_.agents.presentFor(name); present > Duration::zero()) {
    requeue.within(present);
  } else {
    EBB_TRY(kube::removeIfNodeGone(client_, {kube::kNodeTracers.resource, name},
                                   {tracer->meta.uid, tracer->meta.resourceVersion}, name));
  }
  return requeue;
}

// Returns the UID of every Node that has had this name and may need a record, with its latest record.
std::map<std::string, const NodeTeardown*> NodeTeardownReconciler::nodesNamed(
    const std::string& name, const ObservedDeletions& deletions,
    const std::vector<std::shared_ptr<const NodeTeardown>>& stored) const {
  std::map<std::string, const NodeTeardown*> latest;
  for (const auto& [uid, observed] : deletions.nodes) latest[uid] = nullptr;
  // If the Node was deleted while no controller ran and left pods, only its NodeTracer still has its UID.
  const auto tracer = cluster_.tracers.get(name);
  if (tracer && !tracer->spec.node.uid.empty() && !cluster_.nodes.get(name) &&
      !cluster_.pods.indexed(name).empty()) {
    latest.try_emplace(tracer->spec.node.uid);
  }
  for (const auto& record : stored) {
    const NodeTeardown*& known = latest[record->spec.node.uid];
    if (known == nullptr || known->spec.episode < record->spec.episode) known = record.get();
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(latest, [&](const auto& entry) {
    const auto& [uid, record] = entry;
    const bool over =
        record != nullptr && diagnosis::isSettled(*record) && record->status.outcome != Outcome::Emptied;
    const bool hasChanged = deletions.nodes.contains(uid) || tracked_.contains(uid);
    return over && !hasChanged && !cleaned_.contains(name);
  });
  return latest;
}

diagnosis::NodeFacts NodeTeardownReconciler::factsOf(const NodeRef& node, const NodeTeardown* latest,
                                                     const ObservedDeletions& deletions) {
  diagnosis::NodeFacts facts{.node = node,
                             .health = deletions_->healthOf(node.name),
                             .recordOf =
                                 [this](const std::string& uid) {
                                   auto record = cluster_.podTeardowns.get(uid);
                                   return record && cluster_.counts(*record) ? record : nullptr;
                                 },
                             .now = clock().now(),
                             .wall = clock().wall(),
                             .hasAgent = !cluster_.agents.absent(node.name),
                             .connectedSince = cluster_.connectivity.regainedAt()};
  if (latest != nullptr && latest->status.outcome != Outcome::Returned)
    facts.drainer = &drainerNamed(latest->status.drainer);
  for (const auto& claim : deletions_->claims.indexed(node.name)) facts.claim = *claim;
  const auto seen = deletions.nodes.find(node.uid);
  if (seen != deletions.nodes.end()) {
    const ObservedNode& observed = seen->second;
    facts.setNode(*observed.last);
    facts.cordonedAt = observed.cordonedAt.value_or(facts.now);
    facts.deletedAt = observed.deletedAt;
    facts.goneAt = observed.goneAt;
  }
  const auto current = cluster_.nodes.get(node.name);
  if (!facts.goneAt && (!current || current->meta.uid != node.uid)) facts.goneAt = facts.now;
  // If a new Node has this name, the pods belong to it.
  if (current && current->meta.uid != node.uid) return facts;

  // A node that is only cordoned needs no requests for what its budgets wait for.
  const bool isDraining =
      facts.deletedAt || !deletions.pods.empty() || (latest != nullptr && !latest->status.complete());
  BudgetCauses::Pass budgets(budgets_, isDraining ? &client_ : nullptr);
  for (const auto& [uid, observed] : deletions.pods) {
    // Only a drainer with a deadline overrides a budget, and a budget protects no deleted pod.
    std::optional<Cause> budget;
    if (facts.claim && facts.claim->deadline) {
      Pod before = *observed.first;
      before.meta.deletionAt.reset();
      budget = budgets.against(before);
    }
    facts.addLeavingPod(*observed.first, {observed.deletedAt, observed.finishedAt, observed.goneAt}, budget);
  }
  for (const auto& pod : cluster_.pods.indexed(node.name)) {
    if (!deletions.pods.contains(pod->meta.uid)) facts.addStayingPod(*pod, budgets.against(*pod));
  }
  if (seen != deletions.nodes.end() && (facts.goneAt || facts.drainer->waitsForVolumes))
    addVolumes(facts, *seen->second.last);
  std::ranges::sort(facts.pods, {}, [](const diagnosis::NodePod& nodePod) {
    return std::tie(nodePod.pod.ns, nodePod.pod.name);
  });
  return facts;
}

void NodeTeardownReconciler::addVolumes(diagnosis::NodeFacts& facts, const Node& node) {
  const auto pods = cluster_.pods.indexed(node.meta.name);
  auto attachments = deletions_->attachments.indexed(node.meta.name);
  std::ranges::sort(attachments, {}, [](const auto& attachment) { return attachment->volume; });
  for (const auto& attachment : attachments) {
    if (attachment->volume.empty()) continue;
    const auto [known, added] = volumes_.try_emplace(attachment->volume);
    // The volume only makes the verdict more exact, so an error is not retried.
    if (auto read = added ? client_.get(kube::kVolumes, attachment->volume) : Error())
      known->second = std::move(*read);
    facts.addVolume(*attachment, known->second ? &*known->second : nullptr, node, pods);
  }
}

Result<Requeue> NodeTeardownReconciler::showOpenTeardowns() {
  std::map<metrics::Labels, std::vector<WallTime>> starts;
  for (const metrics::Labels& labels : shown_) starts[labels];
  bool anyOpen = false;
  for (const auto& record : deletions_->nodeTeardowns.all()) {
    if (record->status.complete()) continue;
    anyOpen = true;
    const auto cause = std::ranges::find_if(record->status.causes, &Cause::ongoing);
    const bool delayed = cause != record->status.causes.end();
    starts[{{"code", delayed ? nameOf(cause->code) : "None"},
            {"severity", std::string(nameOf(delayed ? cause->severity : Severity::Info))}}]
        .push_back(record->status.startedAt);
  }
  if (!anyOpen) volumes_.clear();
  for (const auto& [labels, times] : starts) {
    shown_.insert(labels);
    const WallTime oldest = times.empty() ? WallTime() : std::ranges::min(times);
    metrics::set(kOpen, labels, static_cast<double>(times.size()));
    metrics::set(kOldestOpen, labels, std::chrono::duration<double>(oldest.time_since_epoch()).count());
  }
  return {};
}

Result<> NodeTeardownReconciler::update(const NodeRef& node, const NodeTeardown* stored,
                                        const ObservedDeletions& deletions, Requeue& requeue) {
  const NodeTeardown* latest = tracked_.contains(node.uid) ? &tracked_.at(node.uid).episode.record : stored;
  const diagnosis::NodeFacts facts = factsOf(node, latest, deletions);
  if (stored != nullptr && !tracked_.contains(node.uid)) {
    tracked_[node.uid] = {resumed(*stored, facts), contentOf(stored->status), verdictOf(*stored),
                          stored->status.outcome};
  }
  const auto known = tracked_.find(node.uid);
  auto episode = diagnosis::advance(
      known == tracked_.end() ? std::nullopt : std::optional(known->second.episode), facts);
  const bool unsettled = episode && !diagnosis::isSettled(episode->record);
  // No event reports a blocking budget, an unreachable node, an overdue finalizer or a record that does not
  // come, so a timer finds them.
  if (unsettled) {
    requeue.within(1s);
  } else if (!facts.cordon.empty() && !facts.goneAt) {
    requeue.within(facts.now - facts.cordonedAt < 2 * diagnosis::kApiOverdue ? 1s : 30s);
  }
  if (!episode) return {};

  const bool takesCleaned = episode->record.status.nodeGoneMs && !cluster_.nodes.get(node.name) &&
                            (deletions.nodes.contains(node.uid) || deletions.nodes.empty());
  const size_t cleaned = takesCleaned ? copyCleaned(node.name, episode->record.status.cleaned) : 0;
  Tracked& tracked = tracked_[node.uid];
  tracked.episode = std::move(*episode);
  NodeTeardown& record = tracked.episode.record;
  const bool isStored = stored != nullptr && stored->spec.episode == record.spec.episode;
  if (!record.status.complete() && !isStored && facts.now - tracked.writtenAt > kMaxStoreLag)
    tracked.written.clear();

  Result<> written = write(tracked);
  // Another leader has changed the record, so the next attempt starts from the stored version.
  if (written.failedWith(Fault::Conflict)) tracked_.erase(node.uid);
  if (!written || tracked.written != contentOf(record.status)) return written;
  dropCleaned(node.name, cleaned);
  if (unsettled || (isStored && contentOf(stored->status) != tracked.written)) return {};
  if (facts.now - tracked.writtenAt > DeletionTracker::kRemembered) {
    tracked_.erase(node.uid);
  } else {
    requeue.within(DeletionTracker::kRemembered + 1s);
  }
  return {};
}

Result<> NodeTeardownReconciler::settleEarlier(const NodeTeardown& stored,
                                               const ObservedDeletions& deletions) {
  const diagnosis::NodeFacts facts = factsOf(stored.spec.node, &stored, deletions);
  diagnosis::Episode episode = resumed(stored, facts);
  diagnosis::joinPodRecords(episode, facts);
  if (contentOf(episode.record.status) == contentOf(stored.status)) return {};
  // After a conflict the watch delivers the newer version, which queues the key again.
  const auto reply = send(episode.record);
  return reply.failedWith(Fault::Conflict) ? Result<>() : orGone(reply);
}

// Returns how many objects were waiting. They go on waiting until the record is written.
size_t NodeTeardownReconciler::copyCleaned(const std::string& node, std::vector<std::string>& listed) const {
  const std::scoped_lock lock(mutex_);
  const auto waiting = cleaned_.find(node);
  if (waiting == cleaned_.end()) return 0;
  for (const std::string& object : waiting->second) {
    if (listed.size() < kMaxCleaned && std::ranges::count(listed, object) == 0) listed.push_back(object);
  }
  return waiting->second.size();
}

void NodeTeardownReconciler::dropCleaned(const std::string& node, size_t count) {
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  std::vector<std::string>& waiting = cleaned_.at(node);
  waiting.erase(waiting.begin(), waiting.begin() + static_cast<ptrdiff_t>(count));
  if (waiting.empty()) cleaned_.erase(node);
}

Result<> NodeTeardownReconciler::write(Tracked& tracked) {
  NodeTeardown& record = tracked.episode.record;
  std::string content = contentOf(record.status);
  if (content == tracked.written) return {};
  const BootTime now = clock().now();
  std::string verdict = verdictOf(record);
  if (verdict == tracked.writtenVerdict && !diagnosis::isSettled(record) &&
      now - tracked.writtenAt < kMinBetweenWrites)
    return {};

  auto reply = send(record);
  if (reply.failedWith(Fault::Conflict)) {
    // The exporter's label changes the version, and leaves the status as this reconciler wrote it.
    const NodeTeardown current = EBB_TRY(client_.get(kube::kNodeTeardowns, kube::nameFor(record)));
    if (contentOf(current.status) != tracked.written) return reply.error();
    record.meta = current.meta;
    reply = send(record);
  }
  // A missing record is created again, unless that would export the same outcome twice.
  const bool hasExpired = record.status.outcome && record.status.outcome == tracked.writtenOutcome;
  if (reply.failedWith(Fault::NotFound) && !hasExpired) {
    record.meta = {};
    reply = send(record);
  }
  EBB_TRY(orGone(reply));
  if (reply) record.meta = reply->meta;
  tracked.written = std::move(content);
  tracked.writtenVerdict = std::move(verdict);
  tracked.writtenAt = now;
  tracked.writtenOutcome = record.status.outcome;
  return {};
}

Result<NodeTeardown> NodeTeardownReconciler::send(const NodeTeardown& record) {
  const kube::Resource& resource = kube::kNodeTeardowns.resource;
  const Json object = kube::toObject(record);
  const auto reply = EBB_TRY(record.meta.resourceVersion.empty()
                                 ? client_.create(resource, object)
                                 : client_.replace({resource, kube::nameFor(record)}, object));
  return kube::kNodeTeardowns.parse(reply.root());
}

}  // namespace ebb::controller
