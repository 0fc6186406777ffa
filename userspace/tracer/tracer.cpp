#include "tracer/tracer.h"

#include <algorithm>
#include <iterator>

#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

KernelEvent eventOf(EventKind kind, const KnownCgroup& cgroup, BootTime at) {
  return {.at = at, .podUid = cgroup.podUid, .kind = kind, .container = cgroup.container};
}

std::string pathBelowRoot(const ebb_created& created) {
  const auto components = split({created.path, ::strnlen(created.path, sizeof(created.path))}, "/");
  std::string path;
  for (size_t i = components.size() - std::min<size_t>(created.depth, components.size());
       i < components.size(); ++i) {
    path += fmt::format("/{}", components[i]);
  }
  return path;
}

// A shorter record leaves the rest zero.
template <class T>
T recordAs(std::span<const std::byte> record) {
  T copy{};
  std::memcpy(&copy, record.data(), std::min(record.size(), sizeof(copy)));
  return copy;
}

}  // namespace

Result<std::unique_ptr<Tracer>> Tracer::start(const Options& options, const Clock& clock) {
  Hierarchy hierarchy = EBB_TRY(Hierarchy::detect(options.cgroupRoot));
  const auto oldestPodId = hierarchy.scan(Hierarchy::Depth::Pods).oldestOfKubelet;
  if (!oldestPodId) {
    return fail(Fault::Invalid,
                "there are no pod cgroups under {}; run on a node whose kubelet has started, or point "
                "--cgroup-root at its /sys/fs/cgroup",
                hierarchy.directory(""));
  }
  auto programs = EBB_TRY(Programs::load(options, hierarchy, *oldestPodId));
  return std::make_unique<Tracer>(std::move(hierarchy), std::move(programs), clock);
}

Tracer::Tracer(Hierarchy hierarchy, std::unique_ptr<Programs> programs, const Clock& clock)
    : hierarchy_(std::move(hierarchy)), programs_(std::move(programs)), clock_(clock) {}

std::vector<KernelEvent> Tracer::poll() {
  const std::scoped_lock lock(mutex_);
  std::vector<KernelEvent> events;
  programs_->drain([&](std::span<const std::byte> record) { take(record, events); });

  const ebb_stats before = std::exchange(accounted_, programs_->stats());
  const bool overflowed =
      accounted_.lost_ring_full != before.lost_ring_full || accounted_.lost_map_full != before.lost_map_full;
  if (!recalledAt_ || overflowed || accounted_.lost_over_budget != before.lost_over_budget) recall(events);
  if (std::exchange(mustScan_, false) || overflowed) reconcileWithFileSystem(events);
  return events;
}

KnownCgroup& Tracer::know(uint64_t id, const ebb_identity& identity) {
  const auto [entry, added] = known_.try_emplace(id);
  if (added) {
    entry->second = {textOf(identity.pod_uid), textOf(identity.container)};
    idsByPod_[entry->second.podUid].push_back(id);
  }
  return entry->second;
}

std::span<const uint64_t> Tracer::idsOf(const std::string& podUid) const {
  const auto found = idsByPod_.find(podUid);
  return found == idsByPod_.end() ? std::span<const uint64_t>() : found->second;
}

void Tracer::erase(uint64_t id) {
  const auto ofPod = idsByPod_.find(known_.at(id).podUid);
  std::erase(ofPod->second, id);
  if (ofPod->second.empty()) idsByPod_.erase(ofPod);
  known_.erase(id);
  programs_->removeCgroup(id);
}

void Tracer::noteRemoval(uint64_t id, BootTime at) {
  known_.at(id).removedAt = at;
  removed_.insert(id);
  ++removedSinceForget_;
}

void Tracer::take(std::span<const std::byte> record, std::vector<KernelEvent>& events) {
  const auto event = recordAs<ebb_event>(record);
  events.push_back(translate(event));
  if (KernelEvent& plugin = events.back(); plugin.isOfPlugin() && plugin.podUid.empty()) {
    const auto sandbox = std::ranges::find_if(
        known_, [&](const auto& entry) { return entry.second.container == plugin.container; });
    if (sandbox == known_.end()) return events.pop_back();
    plugin.podUid = sandbox->second.podUid;
    plugin.container.clear();
  }
  if (event.kind == EBB_INTERRUPT) events.back().interruption = translate(recordAs<ebb_interrupt>(record));
  if (event.kind == EBB_OOM_KILL) events.back().memory = translate(recordAs<ebb_oom_kill>(record).memory);
  if (event.kind == EBB_PROBE_FAILURE) events.back().probed = translate(recordAs<ebb_failed_probe>(record));
  if (event.kind == EBB_CREATED)
    know(event.cgroup_id, event.id).path = pathBelowRoot(recordAs<ebb_created>(record));
  if (event.kind == EBB_REMOVED || event.kind == EBB_RELEASED) {
    KnownCgroup& cgroup = know(event.cgroup_id, event.id);
    cgroup.released |= event.kind == EBB_RELEASED;
    if (!cgroup.removedAt) noteRemoval(event.cgroup_id, events.back().at);
  }
}

void Tracer::recall(std::vector<KernelEvent>& events) {
  // A program reads the clock a moment before it records a loss.
  const std::optional<BootTime> since = std::exchange(recalledAt_, clock_.now() - 100ms);
  for (const auto& [id, entry] : programs_->cgroups()) {
    if (entry.scope == EBB_NESTED || (since && bootTime(entry.lost_ns) < *since)) continue;
    KnownCgroup& cgroup = know(id, entry.id);
    cgroup.released = entry.released_ns != 0;
    if (entry.removed_ns != 0) noteRemoval(id, bootTime(entry.removed_ns));
    cgroup.accounted = entry.accounted != 0;
    if (cgroup.accounted) continue;
    std::ranges::move(eventsIn(entry), std::back_inserter(events));
    if (entry.lost_ns != 0) events.push_back(eventOf(EventKind::Lost, cgroup, bootTime(entry.lost_ns)));
  }
}

void Tracer::reconcileWithFileSystem(std::vector<KernelEvent>& events) {
  std::set<uint64_t> present;
  for (const Cgroup& cgroup : hierarchy_.scan(Hierarchy::Depth::Everything).cgroups) {
    present.insert(cgroup.id);
    if (cgroup.scope == EBB_NESTED && scanned_) continue;
    const auto known = known_.find(cgroup.id);
    if ((known == known_.end() || !known->second.followed) && !programs_->cgroup(cgroup.id))
      adopt(cgroup, events);
    if (cgroup.scope != EBB_NESTED) know(cgroup.id, cgroup.identity).path = cgroup.path;
  }
  for (auto& [id, cgroup] : known_) {
    if (cgroup.removedAt || present.contains(id)) continue;
    if (const auto entry = programs_->cgroup(id); entry && entry->removed_ns != 0)
      continue;  // its Removed event is in the ring buffer
    noteRemoval(id, clock_.now());
    cgroup.released = true;
    events.push_back(eventOf(EventKind::Lost, cgroup, clock_.now()));
    events.push_back(eventOf(EventKind::Removed, cgroup, clock_.now()));
  }
  scanned_ = true;
}

// Starts tracking a cgroup that the BPF programs did not see being created, or that did not fit in the map.
void Tracer::adopt(const Cgroup& cgroup, std::vector<KernelEvent>& events) {
  const BootTime now = clock_.now();
  ebb_cgroup entry{.id = cgroup.identity, .scope = cgroup.scope, .owner = cgroup.owner};
  if (cgroup.scope == EBB_NESTED) {
    auto owner = programs_->cgroup(cgroup.owner);
    if (!owner || owner->nested >= EBB_MAX_NESTED || !programs_->addCgroup(cgroup.id, entry)) return;
    ++owner->nested;
    programs_->replaceCgroup(cgroup.owner, *owner);
    return;
  }

  const bool populated = hierarchy_.populated(cgroup.path);
  entry.populated_ns = populated ? nanosOf(now) : 0;
  const bool followed = programs_->addCgroup(cgroup.id, entry);
  KnownCgroup& known = know(cgroup.id, cgroup.identity);
  known.followed = followed;
  events.push_back(eventOf(EventKind::Found, known, now));
  if (!followed) events.push_back(eventOf(EventKind::Lost, known, now));
  if (!populated) return;
  events.push_back(eventOf(EventKind::Populated, known, now));
  if (hierarchy_.populated(cgroup.path)) return;
  // The cgroup became empty between the two checks, possibly before its map entry existed.
  entry = programs_->cgroup(cgroup.id).value_or(entry);
  if (entry.emptied_ns != 0) return;
  entry.emptied_ns = nanosOf(clock_.now());
  programs_->replaceCgroup(cgroup.id, entry);
  events.push_back(eventOf(EventKind::Emptied, known, bootTime(entry.emptied_ns)));
}

void Tracer::forget(const std::function<bool(const KnownCgroup&)>& needed) {
  const std::scoped_lock lock(mutex_);
  removedSinceForget_ = 0;
  size_t excess = removed_.size() - std::min<size_t>(removed_.size(), programs_->mostCgroups() / 4);
  std::erase_if(removed_, [&](uint64_t id) {
    KnownCgroup& cgroup = known_.at(id);
    if (!cgroup.accounted && needed(cgroup)) return false;
    if (!cgroup.released && excess == 0) {
      if (!std::exchange(cgroup.accounted, true)) markAccounted(id);
      return false;
    }
    excess -= std::min<size_t>(excess, 1);
    erase(id);
    return true;
  });
}

// Marks the entry so that the next agent does not report it as a missed teardown. This may overwrite a
// release that the kernel records at the same time, but the ring buffer still delivers that event.
void Tracer::markAccounted(uint64_t id) {
  auto entry = programs_->cgroup(id);
  if (!entry) return;
  entry->accounted = 1;
  programs_->replaceCgroup(id, *entry);
}

std::vector<KnownCgroup> Tracer::cgroups() const {
  const std::scoped_lock lock(mutex_);
  std::vector<KnownCgroup> all;
  all.reserve(known_.size());
  for (const auto& [id, cgroup] : known_) all.push_back(cgroup);
  return all;
}

std::vector<KnownCgroup> Tracer::cgroupsOf(const std::string& podUid) const {
  const std::scoped_lock lock(mutex_);
  std::vector<KnownCgroup> own;
  for (const uint64_t id : idsOf(podUid)) {
    if (const KnownCgroup& cgroup = known_.at(id); !cgroup.path.empty()) own.push_back(cgroup);
  }
  return own;
}

Occupancy Tracer::occupancy(const std::string& podUid) const {
  const std::scoped_lock lock(mutex_);
  Occupancy occupancy{.at = clock_.now(), .podUid = podUid};
  for (const uint64_t id : idsOf(podUid)) {
    const KnownCgroup& cgroup = known_.at(id);
    if (cgroup.removedAt || hierarchy_.idOf(cgroup.path) != id) continue;
    occupancy.exists = true;
    // A task that is freeing its memory can be missing from cgroup.procs although it still exists.
    const auto entry = programs_->cgroup(id);
    occupancy.populated =
        (entry && entry->populated_ns != 0 && entry->emptied_ns == 0) || hierarchy_.populated(cgroup.path);
    if (occupancy.populated) break;
  }
  occupancy.traffic = traffic_.read(podUid, occupancy.populated, [this](uint64_t id) {
    return known_.contains(id) ? known_.at(id).container : "";
  });
  if (auto probed = probedPorts_.read(podUid); !probed.empty()) occupancy.probed = std::move(probed);
  return occupancy;
}

bool Tracer::follows(const std::string& podUid) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(idsOf(podUid), [&](uint64_t id) { return known_.at(id).followed; });
}

Losses Tracer::losses() const {
  const ebb_stats stats = programs_->stats();
  return {stats.lost_ring_full, stats.lost_over_budget, stats.lost_map_full, programs_->skippedRuns()};
}

}  // namespace ebb::tracer
