#include "controller/cleanup/quarantine.h"

#include <algorithm>

namespace ebb::controller {

void QuarantineTracker::noteNode(const kube::Change<kube::Node>& change, BootTime now) {
  const std::scoped_lock lock(mutex_);
  if (change.before) nodes_.remove(change.before->meta);
  if (change.after) nodes_.add(change.after->meta);
  const std::string& name = change.latest().meta.name;
  entries_.erase(name);
  // A Node that is only missing from a relist does not count, because the cluster may be restored or the
  // wrong one.
  if (!change.after && !change.late) entries_[name].watchedAt = now;
}

bool QuarantineTracker::hasNode(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return nodes_.has(node);
}

bool QuarantineTracker::watched(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return isWatched(node);
}

bool QuarantineTracker::isWatched(const std::string& node) const {
  const auto found = entries_.find(node);
  return found != entries_.end() && found->second.watchedAt;
}

bool QuarantineTracker::isStale(const Candidate& candidate) const {
  return nodes_.orphaned(*candidate.rule, *candidate.object) &&
         cleanup::deletable(*candidate.rule, *candidate.object);
}

Scan QuarantineTracker::scan(const std::vector<Candidate>& all, BootTime now) {
  const std::scoped_lock lock(mutex_);
  std::vector<cleanup::Tally> tallies;
  std::map<const cleanup::Rule*, size_t> tallyOf;
  std::vector<const cleanup::Reference*> suspects;
  std::set<std::string> withStaleObjects;
  for (const Candidate& candidate : all) {
    const std::string& node = candidate.object->node;
    const bool stale = isStale(candidate);
    if (stale) withStaleObjects.insert(node);
    if (node.empty() || isWatched(node)) continue;
    const auto [index, added] = tallyOf.try_emplace(candidate.rule, tallies.size());
    if (added) tallies.push_back({candidate.resource->kind});
    ++tallies[index->second].total;
    if (!stale) continue;
    ++tallies[index->second].stale;
    suspects.push_back(candidate.object.get());
  }
  updateBrake(tallies, suspects);

  std::erase_if(entries_, [&](const auto& entry) {
    const std::optional<BootTime>& watchedAt = entry.second.watchedAt;
    return !withStaleObjects.contains(entry.first) && (!watchedAt || now - *watchedAt > kMemory);
  });
  std::set<std::string> foundBefore;
  for (auto& [node, each] : entries_) {
    foundBefore.merge(each.foundWhileUnbraked);
    each.foundWhileUnbraked.clear();
  }
  Scan result{brake_};
  if (brake_) return result;
  for (const cleanup::Reference* object : suspects) {
    entries_[object->node].foundWhileUnbraked.insert(object->meta.uid);
    if (!foundBefore.contains(object->meta.uid)) result.nodes.insert(object->node);
  }
  return result;
}

void QuarantineTracker::updateBrake(const std::vector<cleanup::Tally>& tallies,
                                    const std::vector<const cleanup::Reference*>& suspects) {
  if (auto reason = cleanup::reasonToBrake(!nodes_.empty(), tallies)) {
    brake_ = std::move(reason);
    heldBack_.clear();
    for (const cleanup::Reference* object : suspects) heldBack_.insert(object->meta.uid);
    return;
  }
  // The brake stays on below the threshold. Otherwise, while Nodes re-register, the objects of the later ones
  // would be deleted.
  if (std::ranges::none_of(suspects,
                           [&](const auto* object) { return heldBack_.contains(object->meta.uid); })) {
    brake_.reset();
    heldBack_.clear();
  }
}

std::vector<Candidate> QuarantineTracker::eligible(const std::string& node,
                                                   std::vector<Candidate> objects) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(node);
  if (found == entries_.end()) return {};
  const NodeEntry& entry = found->second;
  std::erase_if(objects, [&](const Candidate& candidate) {
    const std::string& uid = candidate.object->meta.uid;
    return !isStale(candidate) || entry.handled.contains(uid) ||
           !(entry.watchedAt || entry.foundWhileUnbraked.contains(uid));
  });
  return objects;
}

QuarantineReview QuarantineTracker::review(const std::string& node, const std::vector<Candidate>& objects,
                                           const cleanup::NodeLiveness& liveness, BootTime now,
                                           WallTime wall) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(node);
  if (found == entries_.end()) return {};
  NodeEntry& entry = found->second;
  auto earlier = std::exchange(entry.staleSince, {});
  if (liveness.renewedSince(std::exchange(entry.liveness, liveness))) earlier.clear();

  const bool alive = liveness.aliveFor(wall) > Duration::zero();
  QuarantineReview verdict{.foundAlive = !std::exchange(entry.alive, alive) && alive};
  for (const Candidate& candidate : objects) {
    const std::string& uid = candidate.object->meta.uid;
    const BootTime since = entry.staleSince[uid] = earlier.try_emplace(uid, now).first->second;
    const Duration wait = std::max(since + period_ - now, liveness.aliveFor(wall));
    if (wait == Duration::zero()) {
      verdict.due.push_back(candidate);
    } else {
      verdict.again = std::min(verdict.again.value_or(wait), wait);
    }
  }
  return verdict;
}

void QuarantineTracker::markHandled(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(candidate.object->node);
  if (found != entries_.end()) found->second.handled.insert(candidate.object->meta.uid);
}

void QuarantineTracker::restartQuarantine(const std::string& node) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(node); found != entries_.end()) found->second.staleSince.clear();
}

std::vector<std::string> QuarantineTracker::restartQuarantines() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> nodes;
  for (auto& [node, each] : entries_) {
    each.staleSince.clear();
    nodes.push_back(node);
  }
  return nodes;
}

void QuarantineTracker::expire(BootTime now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_,
                [&](const auto& entry) { return now - entry.second.watchedAt.value_or(now) > kMemory; });
}

}  // namespace ebb::controller
