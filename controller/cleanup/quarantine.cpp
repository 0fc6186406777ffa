#include "controller/cleanup/quarantine.h"

#include <algorithm>

namespace ebb::controller::cleanup {

void Docket::noteNode(const kube::Change<kube::Node>& change, BootTime now) {
  const std::scoped_lock lock(mutex_);
  if (change.before) nodes_.remove(change.before->meta);
  if (change.after) nodes_.add(change.after->meta);
  const std::string& name = change.latest().meta.name;
  cases_.erase(name);
  // A Node that is merely missing from a new list may be missing from a restored or wrong cluster.
  if (!change.after && !change.late) cases_[name].watchedAt = now;
}

bool Docket::hasNode(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return nodes_.has(node);
}

bool Docket::watched(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return isWatched(node);
}

bool Docket::isWatched(const std::string& node) const {
  const auto found = cases_.find(node);
  return found != cases_.end() && found->second.watchedAt;
}

bool Docket::isStale(const Candidate& candidate) const {
  return nodes_.orphaned(*candidate.rule, *candidate.object) &&
         stale::deletable(*candidate.rule, *candidate.object);
}

Sweep Docket::sweep(const std::vector<Candidate>& all, BootTime now) {
  const std::scoped_lock lock(mutex_);
  std::vector<stale::Tally> tallies;
  std::map<const stale::Rule*, size_t> tallyOf;
  std::vector<const stale::Reference*> suspects;
  std::set<std::string> littered;
  for (const Candidate& candidate : all) {
    const std::string& node = candidate.object->node;
    const bool left = isStale(candidate);
    if (left) littered.insert(node);
    if (node.empty() || isWatched(node)) continue;
    const auto [index, added] = tallyOf.try_emplace(candidate.rule, tallies.size());
    if (added) tallies.push_back({candidate.resource->kind});
    ++tallies[index->second].total;
    if (!left) continue;
    ++tallies[index->second].stale;
    suspects.push_back(candidate.object.get());
  }
  updateBrake(tallies, suspects);

  std::erase_if(cases_, [&](const auto& entry) {
    const std::optional<BootTime>& watchedAt = entry.second.watchedAt;
    return !littered.contains(entry.first) && (!watchedAt || now - *watchedAt > kMemory);
  });
  std::set<std::string> passedBefore;
  for (auto& [node, each] : cases_) {
    passedBefore.merge(each.passed);
    each.passed.clear();
  }
  Sweep result{brake_};
  if (brake_) return result;
  for (const stale::Reference* object : suspects) {
    cases_[object->node].passed.insert(object->meta.uid);
    if (!passedBefore.contains(object->meta.uid)) result.nodes.insert(object->node);
  }
  return result;
}

void Docket::updateBrake(const std::vector<stale::Tally>& tallies,
                         const std::vector<const stale::Reference*>& suspects) {
  if (auto reason = stale::reasonToBrake(!nodes_.empty(), tallies)) {
    brake_ = std::move(reason);
    stopped_.clear();
    for (const stale::Reference* object : suspects) stopped_.insert(object->meta.uid);
    return;
  }
  // Were it to let go at the threshold, half of a fleet rejoining would doom the slower half.
  if (std::ranges::none_of(suspects,
                           [&](const auto* object) { return stopped_.contains(object->meta.uid); })) {
    brake_.reset();
    stopped_.clear();
  }
}

std::vector<Candidate> Docket::admitted(const std::string& node, std::vector<Candidate> objects) const {
  const std::scoped_lock lock(mutex_);
  const auto found = cases_.find(node);
  if (found == cases_.end()) return {};
  const Case& open = found->second;
  std::erase_if(objects, [&](const Candidate& candidate) {
    const std::string& uid = candidate.object->meta.uid;
    return !isStale(candidate) || open.dismissed.contains(uid) ||
           !(open.watchedAt || open.passed.contains(uid));
  });
  return objects;
}

Verdict Docket::review(const std::string& node, const std::vector<Candidate>& objects,
                       const stale::Pulse& pulse, BootTime now, WallTime wall) {
  const std::scoped_lock lock(mutex_);
  const auto found = cases_.find(node);
  if (found == cases_.end()) return {};
  Case& open = found->second;
  auto earlier = std::exchange(open.staleSince, {});
  if (pulse.beatSince(std::exchange(open.pulse, pulse))) earlier.clear();

  const bool alive = pulse.aliveFor(wall) > Duration::zero();
  Verdict verdict{.foundAlive = !std::exchange(open.alive, alive) && alive};
  for (const Candidate& candidate : objects) {
    const std::string& uid = candidate.object->meta.uid;
    const BootTime since = open.staleSince[uid] = earlier.try_emplace(uid, now).first->second;
    const Duration wait = std::max(since + quarantine_ - now, pulse.aliveFor(wall));
    if (wait == Duration::zero()) {
      verdict.ripe.push_back(candidate);
    } else {
      verdict.again = std::min(verdict.again.value_or(wait), wait);
    }
  }
  return verdict;
}

void Docket::dismiss(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  const auto found = cases_.find(candidate.object->node);
  if (found != cases_.end()) found->second.dismissed.insert(candidate.object->meta.uid);
}

void Docket::restartQuarantine(const std::string& node) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = cases_.find(node); found != cases_.end()) found->second.staleSince.clear();
}

void Docket::restartQuarantines() {
  const std::scoped_lock lock(mutex_);
  for (auto& [node, each] : cases_) each.staleSince.clear();
}

}  // namespace ebb::controller::cleanup
