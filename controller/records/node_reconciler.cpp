#include "controller/records/node_reconciler.h"

#include <algorithm>

#include "base/encode.h"
#include "diagnosis/causes.h"
#include "kube/eviction.h"
#include "kube/guarded_delete.h"

namespace ebb::controller {
namespace {

// A drain moves a pod every few milliseconds; only a new verdict is worth a write at once.
constexpr Duration kLeastBetweenWrites = 1s;
constexpr size_t kMostCleaned = 256;

std::string verdictOf(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  std::set<std::string> causes;
  for (const Cause& cause : status.causes)
    causes.insert(fmt::format("{} {}", nameOf(cause.code), cause.culprit));
  return fmt::format("{} {} {} {}", record.spec.episode, status.outcome ? nameOf(*status.outcome) : "",
                     status.nodeGoneMs.has_value(), join({causes.begin(), causes.end()}, ","));
}

// The record, less what the mere passing of time changes.
std::string contentOf(NodeTeardown::Status status) {
  if (!status.complete()) {
    status.durationMs = 0;
    for (Phase& phase : status.phases) phase.durationMs = 0;
    for (Cause& cause : status.causes) cause.costMs = 0;
  }
  return json::dump(json::encode(status));
}

}  // namespace

NodeJob::NodeJob(Cluster& cluster, std::shared_ptr<TeardownState> state)
    : Job("node-teardown", cluster.clock()), cluster_(cluster), state_(std::move(state)) {
  // Nearly all pod deletions are on nodes that are staying.
  const auto wake = [this](const std::string& name) {
    const auto node = cluster_.nodes.get(name);
    if (!node || node->meta.deleting() || !kube::cordonOf(*node).empty() ||
        !state_->nodeTeardowns.indexed(name).empty())
      queue().add(name);
  };
  state_->onSighting(wake);
  // By now its name may be another Node's, which is staying.
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (!change.after) queue().add(change.before->meta.name);
  });
  cluster.podTeardowns.onChange([wake](const kube::Change<PodTeardown>& change) {
    if (change.after && !change.after->status.causes.empty()) wake(change.after->spec.node.name);
  });
  state_->nodeTeardowns.onChange(
      [this](const kube::Change<NodeTeardown>& change) { queue().add(change.latest().spec.node.name); });
  cluster.tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    if (!change.before) queue().add(change.after->meta.name);
  });
  cluster.noteCleaned = [this](const std::string& node, const std::string& object) {
    const std::scoped_lock lock(mutex_);
    cleaned_[node].push_back(object);
    queue().add(node);
  };
}

Result<> NodeJob::reconcile(const std::string& name) {
  const Sightings sightings = state_->of(name);
  const auto stored = state_->nodeTeardowns.indexed(name);
  const auto nodes = incarnations(name, sightings, stored);
  for (const auto& [uid, latest] : nodes) EBB_TRY(follow({name, uid}, latest, sightings));
  if (nodes.empty()) {
    const std::scoped_lock lock(mutex_);
    cleaned_.erase(name);
  }
  return removeTracer(name);
}

// Every Node that has had this name and may need a record, with its latest one.
std::map<std::string, const NodeTeardown*> NodeJob::incarnations(
    const std::string& name, const Sightings& sightings,
    const std::vector<std::shared_ptr<const NodeTeardown>>& stored) const {
  std::map<std::string, const NodeTeardown*> latest;
  for (const auto& [uid, sighting] : sightings.nodes) latest[uid] = nullptr;
  // One that went while no controller ran, and left pods: only its agent still knows its UID.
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
        record != nullptr && record->status.complete() && record->status.outcome != Outcome::Emptied;
    const bool hasNews = sightings.nodes.contains(uid) || followed_.contains(uid);
    return over && !hasNews && !cleaned_.contains(name);
  });
  return latest;
}

// `described` spares a walk through the namespace for each further pod of one budget.
std::optional<Cause> NodeJob::budgetAgainst(const Pod& pod, std::map<std::string, Cause>& described) const {
  auto budgets = state_->budgets.inNamespace(pod.meta.ns);
  std::erase_if(budgets, [&](const auto& budget) { return !kube::guards(*budget, pod); });
  std::vector<std::string> keys(budgets.size());
  std::ranges::transform(budgets, keys.begin(), [](const auto& budget) { return budget->meta.key(); });
  if (keys.empty()) return std::nullopt;
  if (keys.size() > 1) return teardown::evictionAmbiguous(keys);

  const kube::DisruptionBudget& budget = *budgets.front();
  if (budget.allowed > 0 || !kube::spendsBudget(pod, budget)) return std::nullopt;
  if (described.contains(keys.front())) return described.at(keys.front());
  std::vector<std::string> unready;
  for (const auto& other : cluster_.pods.inNamespace(pod.meta.ns)) {
    if (kube::weighsOnBudget(*other, budget)) unready.push_back(other->meta.name);
  }
  return described[keys.front()] =
             teardown::evictionBlocked(keys.front(), budget.healthy, budget.desired, unready);
}

teardown::NodeFacts NodeJob::factsOf(const NodeRef& node, const Sightings& sightings) const {
  const Clock& clock = cluster_.clock();
  teardown::NodeFacts facts{
      .node = node,
      .health = state_->healthOf(node.name),
      .recordOf = [this](const std::string& uid) { return cluster_.podTeardowns.get(uid); },
      .now = clock.now(),
      .wall = clock.wall()};
  if (const auto seen = sightings.nodes.find(node.uid); seen != sightings.nodes.end()) {
    const NodeSighting& sighting = seen->second;
    facts.cordon = kube::cordonOf(*sighting.last);
    facts.cordonedAt = sighting.cordonedAt.value_or(facts.now);
    facts.deletedAt = sighting.deletedAt;
    facts.goneAt = sighting.goneAt;
    facts.finalizers = sighting.last->meta.finalizers;
  }
  const auto current = cluster_.nodes.get(node.name);
  if (!facts.goneAt && (!current || current->meta.uid != node.uid)) facts.goneAt = facts.now;
  // The pods of a name that is in use again are its new Node's.
  if (current && current->meta.uid != node.uid) return facts;

  for (const auto& [uid, sighting] : sightings.pods) {
    const Pod& pod = *sighting.first;
    if (pod.evictable())
      facts.tenants.push_back({{pod.meta.ns, pod.meta.name, uid}, sighting.deletedAt, sighting.goneAt});
  }
  std::map<std::string, Cause> budgets;
  for (const auto& pod : cluster_.pods.indexed(node.name)) {
    if (!pod->evictable() || pod->finished() || sightings.pods.contains(pod->meta.uid)) continue;
    facts.tenants.push_back(
        {.pod = {pod->meta.ns, pod->meta.name, pod->meta.uid}, .blocked = budgetAgainst(*pod, budgets)});
  }
  std::ranges::sort(facts.tenants, {},
                    [](const teardown::Tenant& tenant) { return std::tie(tenant.pod.ns, tenant.pod.name); });
  return facts;
}

Result<> NodeJob::follow(const NodeRef& node, const NodeTeardown* stored, const Sightings& sightings) {
  const teardown::NodeFacts facts = factsOf(node, sightings);
  if (stored != nullptr && !followed_.contains(node.uid)) {
    // Between two controllers, only the wall clock can say how much time has passed.
    const Duration age = std::max<Duration>(facts.wall - stored->status.startedAt,
                                            std::chrono::milliseconds(stored->status.durationMs));
    followed_[node.uid] = {{*stored, facts.now - age}, contentOf(stored->status), verdictOf(*stored)};
  }
  const auto known = followed_.find(node.uid);
  auto episode = teardown::advance(
      known == followed_.end() ? std::nullopt : std::optional(known->second.episode), facts);
  const bool open = episode && !episode->record.status.complete();
  // Budgets, silence and overdue finalizers are all found by looking again.
  if (open) {
    queue().add(node.name, 1s);
  } else if (!facts.cordon.empty() && !facts.goneAt) {
    queue().add(node.name, facts.now - facts.cordonedAt < 2 * teardown::kApiOverdue ? 1s : 30s);
  }
  if (!episode) return {};

  if (episode->record.status.nodeGoneMs && !cluster_.nodes.get(node.name) &&
      (sightings.nodes.contains(node.uid) || sightings.nodes.empty())) {
    const std::scoped_lock lock(mutex_);
    auto& cleaned = episode->record.status.cleaned;
    for (std::string& object : cleaned_[node.name]) {
      if (cleaned.size() < kMostCleaned) cleaned.push_back(std::move(object));
    }
    cleaned_.erase(node.name);
  }
  Followed& followed = followed_[node.uid];
  followed.episode = std::move(*episode);
  Result<> written = write(followed);
  const bool settled =
      stored != nullptr && stored->meta.resourceVersion == followed.episode.record.meta.resourceVersion;
  if (written.failedWith(Fault::Conflict) || written.failedWith(Fault::NotFound)) {
    followed_.erase(node.uid);
  } else if (!open && written && settled && followed.written == contentOf(followed.episode.record.status)) {
    if (facts.now - followed.writtenAt > TeardownState::kRemembered) {
      followed_.erase(node.uid);
    } else {
      queue().add(node.name, TeardownState::kRemembered + 1s);
    }
  }
  return written;
}

Result<> NodeJob::write(Followed& followed) {
  NodeTeardown& record = followed.episode.record;
  std::string content = contentOf(record.status);
  if (content == followed.written) return {};
  const BootTime now = cluster_.clock().now();
  std::string verdict = verdictOf(record);
  if (verdict == followed.writtenVerdict && !record.status.complete() &&
      now - followed.writtenAt < kLeastBetweenWrites)
    return {};

  const kube::Resource& resource = kube::kNodeTeardowns.resource;
  const Json object = kube::toObject(record);
  const auto reply = EBB_TRY(
      record.meta.resourceVersion.empty()
          ? cluster_.client.create(resource, object)
          : cluster_.client.replace({resource, object["metadata"]["name"].get<std::string>()}, object));
  record.meta.resourceVersion = reply["metadata"]["resourceVersion"].text();
  followed.written = std::move(content);
  followed.writtenVerdict = std::move(verdict);
  followed.writtenAt = now;
  return {};
}

Result<> NodeJob::removeTracer(const std::string& name) {
  const auto tracer = cluster_.tracers.get(name);
  if (!tracer || cluster_.nodes.get(name)) return {};
  if (const Duration present = cluster_.agents.presentFor(name); present > Duration::zero()) {
    queue().add(name, present);
    return {};
  }
  EBB_TRY(kube::removeIfNodeGone(cluster_.client, {kube::kNodeTracers.resource, name},
                                 {tracer->meta.uid, tracer->meta.resourceVersion}, name));
  return {};
}

}  // namespace ebb::controller
