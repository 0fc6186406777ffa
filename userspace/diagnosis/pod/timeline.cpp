#include "diagnosis/pod/timeline.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ebb/api/drainers.h"

namespace ebb::diagnosis {
namespace {

// A working watch reports a deletion within this time.
constexpr Duration kRemembered = 1min;

// Inserts the item unless one with an equal key exists. Returns the stored item, and whether it is new.
template <class T>
std::pair<T&, bool> insertSorted(std::vector<T>& items, T item, const auto& keyOf) {
  const auto place = std::ranges::lower_bound(items, keyOf(item), {}, keyOf);
  if (place != items.end() && keyOf(*place) == keyOf(item)) return {*place, false};
  return {*items.insert(place, std::move(item)), true};
}

// The start of a teardown and its current state matter more than the middle.
template <class T>
void dropFromMiddle(std::vector<T>& items, size_t most) {
  if (items.size() > most) items.erase(items.begin() + static_cast<ptrdiff_t>(most / 2));
}

// The Pod shows most stops by the kubelet only when they are over, but the Node shows a shutdown earlier.
// Static pods are excluded, because they restart with the same UID.
bool isStoppedByKubelet(const PodSeen& view) {
  return !view.pod.isStatic() &&
         (view.nodeShuttingDown || !view.pod.stopReason.empty() || view.pod.completing);
}

// A pod's teardown starts when its Node is deleted, although the pod still runs. The agent must record that
// now, because its own Pod and credentials will be removed at the same time as this pod.
bool isOrphaned(const PodSeen& view) {
  return view.nodeGone && !isDeleting(view) && view.pod.phase == PodPhase::Running && !isLeftOnPurpose(view);
}

// Returns whether a workload or a retry loop can cause this event any number of times.
bool isRepeatable(const KernelEvent& event) {
  return (event.isOfPodProcess() || event.isOfPlugin() ||
          isOneOf(event.kind, {EventKind::ProbeFailure, EventKind::Lost})) &&
         event.role != Role::Init;
}

auto orderOf(const KernelEvent& event) { return std::tie(event.at, event.kind, event.container); }

// Drops the middle event of the most frequent kind, so that many events of one kind cannot push out a rare
// one.
void thinOut(std::vector<KernelEvent>& events) {
  std::map<std::pair<EventKind, uint32_t>, std::vector<ptrdiff_t>> places;
  for (auto e = events.begin(); e != events.end(); ++e)
    places[{e->kind, e->signal ? e->signal->number : 0}].push_back(e - events.begin());
  const auto& commonest =
      std::ranges::max_element(places, {}, [](const auto& sort) { return sort.second.size(); })->second;
  const auto victim = events.begin() + commonest[commonest.size() / 2];
  KernelEvent lost{.at = victim->at, .podUid = victim->podUid, .kind = EventKind::Lost};
  const bool noted = std::ranges::any_of(
      events, [&](const KernelEvent& e) { return e.kind == EventKind::Lost && e.at >= lost.at - 1s; });
  events.erase(victim);
  if (!noted) insertSorted(events, std::move(lost), orderOf);
}

void addTo(Timeline& timeline, KernelEvent&& event) {
  auto& events = timeline.events;
  const KernelEvent copy = event;
  const auto [kept, added] = insertSorted(events, std::move(event), orderOf);
  // An event from the BPF map has fewer details than the same event from the ring buffer.
  if (!added && (!kept.process || (copy.signal && copy.signal->sender))) kept = copy;
  while (events.size() > kMaxEvents) thinOut(events);
}

void addTo(Timeline& timeline, PodSeen&& view) {
  auto& views = timeline.views;
  insertSorted(views, std::move(view), [](const PodSeen& v) { return std::tie(v.at, v.gone); });
  // A static pod can have several mirror pods over time, so keep only the views of the newest. Of the views
  // before a deletion, only the last one matters.
  const std::string uid = views.back().pod.meta.uid;
  std::erase_if(views, [&](const PodSeen& v) { return v.pod.meta.uid != uid; });
  const auto staying = std::find_if(views.rbegin(), views.rend(), [](const PodSeen& v) {
    return !isDeleting(v) && !v.nodeGone && !isStoppedByKubelet(v);
  });
  const bool stays = staying == views.rbegin();
  if (staying != views.rend()) views.erase(views.begin(), staying.base() - 1);
  dropFromMiddle(views, kMaxViews);
  // A pod that runs adds little to its timeline, and may keep it for months.
  if (stays) {
    views.shrink_to_fit();
    timeline.events.shrink_to_fit();
  }
}

void addTo(Timeline& timeline, Occupancy&& read) {
  insertSorted(timeline.occupancy, std::move(read), [](const Occupancy& o) { return o.at; });
  dropFromMiddle(timeline.occupancy, kMaxViews);
}

// Returns a key that is equal for two inspections that would lead to the same diagnosis.
std::string stateKey(const Inspection& inspection) {
  std::string key = join(inspection.frozen, ",");
  for (const Thread& thread : inspection.threads) {
    key += fmt::format("|{} {} {}", thread.tid, thread.pending, thread.exiting);
    if (thread.resources) {
      key += nameOf(thread.call.kind);
      for (const Sockets& sockets : thread.resources->sockets)
        key += fmt::format(" {} {}", nameOf(sockets.kind), sockets.port);
    }
    if (thread.state == ThreadState::Uninterruptible) key += fmt::format(" {}", thread.switches);
  }
  for (const Mount& mount : inspection.mounts)
    key += fmt::format("|{} {}", mount.path, mount.holder ? mount.holder->pid : 0);
  for (const Daemon& daemon : inspection.daemons) {
    const bool blocked = daemon.component == Component::Shim && !daemon.blockedTids.empty();
    key += fmt::format("|{} {} {}", daemon.process.pid, nameOf(daemon.state), blocked);
  }
  return key + fmt::format("|{} {} {}", inspection.strangers.size(), inspection.unreaped.size(),
                           inspection.networkSetup.has_value());
}

void addTo(Timeline& timeline, Inspection&& inspection) {
  auto& all = timeline.inspections;
  insertSorted(all, std::move(inspection), [](const Inspection& i) { return i.at; });
  if (all.size() <= kMaxInspections) return;
  // It takes two inspections in a row to show that a state lasts, so keep two at each end of an equal series.
  const auto same = [&](size_t a, size_t b) { return stateKey(all[a]) == stateKey(all[b]); };
  for (size_t i = all.size() - 3; i >= 2; --i) {
    if (!same(i, i - 2) || !same(i, i + 2)) continue;
    all.erase(all.begin() + static_cast<ptrdiff_t>(i));
    return;
  }
  dropFromMiddle(all, kMaxInspections);
}

}  // namespace

bool isLeftOnPurpose(const PodSeen& view) {
  return ebb::isLeftOnPurpose(view.pod, drainerNamed(view.drainer));
}

void Timeline::add(Observation observation) {
  std::visit([this](auto& any) { addTo(*this, std::move(any)); }, observation);
}

void Timeline::prune(BootTime now) {
  const Pod* pod = views.empty() ? nullptr : &views.back().pod;
  const auto specOf = [&](const std::string& id) { return pod == nullptr ? nullptr : pod->container(id); };
  // If the watch is down, the pod may have been deleted without the agent knowing. So keep all events of a
  // pod that has stopped but is not reported as finished.
  bool stopped = false;
  std::set<std::string> replaced;
  for (const KernelEvent& event : events) {
    if (event.container.empty() && event.kind == EventKind::Emptied) stopped = true;
    if (event.container.empty() && event.kind == EventKind::Populated) stopped = false;
    const bool old = event.kind == EventKind::Removed && event.at < now - kRemembered;
    if (old && !event.container.empty() && specOf(event.container) == nullptr)
      replaced.insert(event.container);
  }
  if (stopped && pod != nullptr && !pod->finished()) return;
  std::erase_if(events, [&](const KernelEvent& event) {
    if (replaced.contains(event.container)) return true;
    const Container* spec = specOf(event.container);
    const bool hook = spec != nullptr && event.fingerprint == spec->preStop.fingerprint;
    const bool stop = event.kind == EventKind::Signal || event.kind == EventKind::Forward;
    return isRepeatable(event) && !hook && event.at < now - (stop ? 1h : kRemembered);
  });
}

const PodSeen* Timeline::firstLeaving() const {
  bool ran = false;
  const auto found = std::ranges::find_if(views, [&](const PodSeen& view) {
    ran |= !events.empty() && view.pod.phase == PodPhase::Running;
    return isDeleting(view) || (ran && isStoppedByKubelet(view));
  });
  return found == views.end() ? nullptr : &*found;
}

const PodSeen* Timeline::firstOrphaned() const {
  const auto found = std::ranges::find_if(views, isOrphaned);
  return found == views.end() ? nullptr : &*found;
}

bool Timeline::has(EventKind kind) const { return std::ranges::count(events, kind, &KernelEvent::kind) > 0; }

}  // namespace ebb::diagnosis
