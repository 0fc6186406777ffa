#include "diagnosis/pod/tracker.h"

#include <algorithm>

#include "diagnosis/open_record.h"

namespace ebb::diagnosis {
namespace {

constexpr Duration kInspectionPeriod = 1s;
constexpr Duration kOccupancyPeriod = 5s;
// The record of an overdue pod waits this long for two inspections, which could change its cause.
constexpr Duration kInspectionPatience = 900ms;
// A pod that the API has not shown is kept this long after its end. The watch may be behind, or the cgroups
// may belong to another kubelet.
constexpr Duration kUnknownPodPatience = 15min;
// A signal starts the counting of traffic. It may be a stop that the API shows only when it is over.
constexpr Duration kUnannouncedStop = 2min;
constexpr Duration kPrunePeriod = 30s;
constexpr size_t kMaxTimelines = 2048;

// These events still arrive after a teardown is complete, and must not start a new timeline.
bool followsTeardown(const Observation& observation) {
  const auto* event = std::get_if<KernelEvent>(&observation);
  return event != nullptr && (isOneOf(event->kind, {EventKind::Removed, EventKind::Released}) ||
                              event->isOfPlugin() || event->probed);
}

bool callsForFreshRead(const Observation& observation) {
  const auto* event = std::get_if<KernelEvent>(&observation);
  if (const auto* view = std::get_if<PodSeen>(&observation)) return view->nodeGone || view->gone;
  return event != nullptr && event->mayChangeOccupancy();
}

bool hadProcesses(const Timeline& timeline) {
  return timeline.has(EventKind::Signal) || timeline.has(EventKind::Exit);
}

// After the cgroup is removed, another inspection can find nothing, however long a finalizer keeps the Pod.
bool wasFoundEmpty(const Timeline& timeline, Moment since) {
  if (!since || timeline.inspections.empty() || timeline.occupancy.empty()) return false;
  const Inspection& inspection = timeline.inspections.back();
  return inspection.at >= since && !timeline.occupancy.back().exists && inspection.threads.empty() &&
         inspection.mounts.empty() && inspection.strangers.empty();
}

bool awaitsInspection(const Timeline& timeline, Moment overdueSince, BootTime now) {
  const auto& inspections = timeline.inspections;
  const bool hasTwo = inspections.size() >= 2 && inspections[inspections.size() - 2].at >= overdueSince;
  return overdueSince && !hasTwo && now < *overdueSince + kInspectionPatience &&
         !wasFoundEmpty(timeline, overdueSince);
}

// Capacity and quota are given back at this event.
bool isPodsLastExit(const Observation& observation) {
  const auto* event = std::get_if<KernelEvent>(&observation);
  return event != nullptr && event->kind == EventKind::Emptied && event->container.empty();
}

// Most kernel events do not wake the agent, so a pod that may still act needs a wake-up at every tick.
bool mayActSoon(const Diagnosis& diagnosis, BootTime now) {
  const bool settled = diagnosis.overdueAt && now - *diagnosis.overdueAt > 10s;
  return diagnosis.record.status.processesAlive != false && !settled;
}

BootTime nextReview(const Diagnosis& diagnosis, Moment writeAt, bool everyTick, BootTime now) {
  if (everyTick) return tickAfter(now);
  BootTime next = tickAfter(now, kInspectionPeriod);
  for (const Moment limit : {diagnosis.overdueAt, diagnosis.quotaRecordAt, writeAt}) {
    if (limit > now) next = std::min(next, tickAfter(*limit));
  }
  return next;
}

bool isSuspect(const Timeline& timeline, const Diagnosis& diagnosis, Moment overdueSince) {
  const PodTeardown::Status& status = diagnosis.record.status;
  if (diagnosis.awaitsKubelet || (overdueSince && status.mayStart == true)) return true;
  // The pod may have been stuck before the agent started, so inspect it without waiting.
  const bool unseen = status.evidence == Evidence::Partial && timeline.inspections.empty();
  return !status.complete() && !wasFoundEmpty(timeline, overdueSince) &&
         (overdueSince || unseen || (!status.causes.empty() && status.processesAlive == true));
}

}  // namespace

bool Tracker::observe(Observation observation) {
  const std::string uid = podUidOf(observation);
  if (const auto* read = std::get_if<Occupancy>(&observation); read != nullptr && !open_.contains(uid))
    return restarts_.keep(observation) || gone_.observe(*read);
  if (std::holds_alternative<Inspection>(observation) && !open_.contains(uid))
    return restarts_.keep(observation);
  if (followsTeardown(observation) && !pods_.contains(uid)) return false;

  Tracked& pod = pods_[uid];
  if (const auto* read = std::get_if<Occupancy>(&observation)) {
    const auto& earlier = pod.timeline.occupancy;
    const bool unchanged = pod.occupancyReadAt && !earlier.empty() && earlier.back().exists == read->exists &&
                           earlier.back().populated == read->populated &&
                           earlier.back().traffic == read->traffic;
    if (pod.readIsCurrent) pod.occupancyReadAt = read->at;
    if (unchanged) return false;
  }
  if (callsForFreshRead(observation)) {
    pod.occupancyReadAt.reset();
    pod.readIsCurrent = false;
  }
  if (const auto* view = std::get_if<PodSeen>(&observation); view != nullptr && followsRestarts_)
    restarts_.notice(*view);
  if (const auto* event = std::get_if<KernelEvent>(&observation);
      event != nullptr && followsRestarts_ && !open_.contains(uid))
    restarts_.notice(*event, pod.timeline);
  const BootTime due =
      batches() && !isPodsLastExit(observation) ? tickAfter(timeOf(observation)) : BootTime();
  pod.timeline.add(std::move(observation));
  if (pod.timeline.views.empty()) {
    unseen_.insert(uid);
  } else {
    unseen_.erase(uid);
  }
  if (pod.timeline.firstLeaving() != nullptr || pod.timeline.firstOrphaned() != nullptr) {
    open_.insert(uid);
    schedule(uid, pod, earliest(pod.due, due));
  } else {
    open_.erase(uid);
    schedule(uid, pod, std::nullopt);
    pod.writes = {};
  }
  if (pods_.size() > kMaxTimelines + open_.size()) {
    const std::vector<UnknownPod> all = unknownPods();
    for (size_t i = 0; i + kMaxTimelines / 2 < all.size(); ++i) drop(all[i]);
  }
  return true;
}

void Tracker::schedule(const std::string& podUid, Tracked& pod, Moment due) {
  if (pod.due == due) return;
  if (pod.due) schedule_.erase({*pod.due, podUid});
  if (due) schedule_.emplace(*due, podUid);
  pod.due = due;
}

std::vector<std::string> Tracker::due(BootTime now) const {
  std::vector<std::string> uids;
  for (auto next = schedule_.begin(); next != schedule_.end() && next->first <= now; ++next)
    uids.push_back(next->second);
  for (const auto& [uid, at] : restarts_.schedule()) {
    if (at <= now && !open_.contains(uid)) uids.push_back(uid);
  }
  return uids;
}

Moment Tracker::nextDue() const {
  Moment next = schedule_.empty() ? Moment() : schedule_.begin()->first;
  for (const auto& [uid, at] : restarts_.schedule()) next = earliest(next, at);
  return next;
}

void Tracker::endBatching() {
  batchFrom_ = SIZE_MAX;
  for (const std::string& uid : open_) schedule(uid, pods_.at(uid), BootTime());
}

bool Tracker::wantsOccupancy(const std::string& podUid, BootTime now) const {
  if (!open_.contains(podUid)) return restarts_.wantsRead(podUid, now);
  const Moment& readAt = pods_.at(podUid).occupancyReadAt;
  return !readAt || now - *readAt >= kOccupancyPeriod;
}

Review Tracker::review(const std::string& podUid, BootTime now) {
  const Timeline* known = timeline(podUid);
  RestartReview restarts =
      known == nullptr ? RestartReview() : restarts_.review(podUid, *known, open_.contains(podUid), now);
  Review review = reviewTeardown(podUid, now);
  review.restarts = std::move(restarts.records);
  review.onlyProbe = !review.inspect && !restarts.inspectStop;
  review.inspect |= restarts.inspectProbe || restarts.inspectStop;
  return review;
}

Review Tracker::reviewTeardown(const std::string& podUid, BootTime now) {
  if (!open_.contains(podUid)) {
    auto correction = gone_.review(podUid);
    if (!correction) return {};
    return {std::move(correction->record), true, true, true, std::move(correction->newHarms)};
  }
  Tracked& pod = pods_.at(podUid);
  auto diagnosis = diagnose(pod.timeline, now, thresholds_);
  if (!diagnosis) {
    schedule(podUid, pod, tickAfter(now, kInspectionPeriod));
    return {};
  }

  // A static pod has one timeline, but a stop for each of its mirror Pods.
  if (const std::string earlier = std::exchange(pod.stop, diagnosis->stop);
      !earlier.empty() && earlier != pod.stop)
    pod.writes = {};
  const PodTeardown::Status& status = diagnosis->record.status;
  Review review{.closed = status.complete(), .wasWritten = pod.writes.any() || pod.inherited};
  pod.stoppedForGood = status.stoppedForGood();
  const Moment overdueSince = diagnosis->overdueAt <= now ? diagnosis->overdueAt : Moment();
  const bool waiting = awaitsInspection(pod.timeline, overdueSince, now);
  const bool everyTick = waiting || (!batches() && mayActSoon(*diagnosis, now));
  const Moment writeAt = pod.writes.firstWriteAt(status, pod.timeline.views.back().pod, now);
  schedule(podUid, pod, review.closed ? Moment() : nextReview(*diagnosis, writeAt, everyTick, now));
  const Duration rest = (waiting ? kTick : kInspectionPeriod) - kTick / 2;
  review.inspect = isSuspect(pod.timeline, *diagnosis, overdueSince) &&
                   (!pod.inspectedAt || now - *pod.inspectedAt >= rest);
  if (review.inspect) pod.inspectedAt = now;
  review.urgent = waiting || pod.timeline.inspections.size() < 2;

  const WritePolicy::Occasion occasion{.overdue = overdueSince.has_value(),
                                       .awaitsInspection = waiting,
                                       .exitCanWait = batches() && thresholds_.exit == 0s};
  if (pod.writes.takeDue(*diagnosis, pod.timeline.views.back().pod, occasion, now)) {
    review.record =
        pod.inherited ? continuedAfterReboot(*pod.inherited, status) : std::move(diagnosis->record);
    review.record->meta.labels = recordLabelsOf(pod.timeline.views.back().pod);
  }
  if (review.closed) {
    if (review.record && !pod.inherited)
      gone_.add(podUid, std::move(pod.timeline), review.record->status, now);
    open_.erase(podUid);
    pods_.erase(podUid);
    restarts_.forget(podUid);
  }
  return review;
}

void Tracker::forceRecord(const std::string& podUid) {
  if (!open_.contains(podUid)) return;
  Tracked& pod = pods_.at(podUid);
  pod.writes.force();
  schedule(podUid, pod, BootTime());
}

void Tracker::inherit(const std::string& podUid, PodTeardown record) {
  if (open_.contains(podUid)) pods_.at(podUid).inherited = std::make_unique<PodTeardown>(std::move(record));
}

// Returns the unknown pods that have ended, oldest first. A running one is left out, because its Pod may
// still be seen.
std::vector<Tracker::UnknownPod> Tracker::unknownPods() const {
  std::vector<UnknownPod> all;
  for (const std::string& uid : unseen_) {
    const auto& events = pods_.at(uid).timeline.events;
    const auto end = std::ranges::find_if(
        events, [](const KernelEvent& e) { return e.kind == EventKind::Removed && e.container.empty(); });
    if (events.empty()) all.push_back({.uid = uid});
    if (end != events.end()) all.push_back({uid, events.front().at, end->at});
  }
  std::ranges::sort(all, {}, &UnknownPod::ended);
  return all;
}

void Tracker::drop(const UnknownPod& unknown) {
  dropped_ += static_cast<size_t>(hadProcesses(pods_.at(unknown.uid).timeline));
  pods_.erase(unknown.uid);
  unseen_.erase(unknown.uid);
  restarts_.forget(unknown.uid);
}

size_t Tracker::expire(BootTime now, BootTime listedAt) {
  for (const UnknownPod& unknown : unknownPods()) {
    if (unknown.began < listedAt || unknown.ended < now - kUnknownPodPatience) drop(unknown);
  }
  if (now >= pruneAt_) {
    pruneAt_ = now + kPrunePeriod;
    for (auto& [uid, pod] : pods_) {
      if (!open_.contains(uid) && !restarts_.isOpen(uid) && !pod.timeline.views.empty())
        pod.timeline.prune(now);
    }
  }
  gone_.expire(now);
  restarts_.expire(now);
  return std::exchange(dropped_, 0);
}

std::vector<std::string> Tracker::known() const {
  std::vector<std::string> uids;
  uids.reserve(pods_.size());
  for (const auto& [uid, pod] : pods_) uids.push_back(uid);
  return uids;
}

std::set<std::string> Tracker::stoppedForGood() const {
  std::set<std::string> uids;
  std::ranges::copy_if(open_, std::inserter(uids, uids.end()),
                       [&](const std::string& uid) { return pods_.at(uid).stoppedForGood; });
  return uids;
}

const Timeline* Tracker::timeline(const std::string& podUid) const {
  const auto found = pods_.find(podUid);
  return found == pods_.end() ? nullptr : &found->second.timeline;
}

bool Tracker::needs(const std::string& podUid, const std::string& container, Duration sinceRemoval) const {
  const Timeline* known = timeline(podUid);
  if (known == nullptr) return false;
  // Keep the entry until the Pod is seen or the teardown is counted as dropped, even if the agent crashes.
  if (known->views.empty()) return hadProcesses(*known);
  if (open_.contains(podUid) || sinceRemoval < 1min) return true;
  // The API may be behind, so a container that it still shows may be needed for a record later.
  const Pod& pod = known->views.back().pod;
  return !pod.finished() && (container.empty() || pod.container(container) != nullptr);
}

bool Tracker::needsTraffic(const std::string& podUid, BootTime since, BootTime now) const {
  return open_.contains(podUid) || gone_.contains(podUid) || restarts_.isOpen(podUid) ||
         (pods_.contains(podUid) && now - since < kUnannouncedStop && since > restarts_.countedUntil(podUid));
}

}  // namespace ebb::diagnosis
