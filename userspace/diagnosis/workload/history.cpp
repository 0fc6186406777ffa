#include "diagnosis/workload/history.h"

#include <algorithm>

#include "base/encode.h"
#include "diagnosis/workload/listed_stop.h"
#include "diagnosis/workload/restarts.h"
#include "diagnosis/workload/totals.h"

namespace ebb::diagnosis {
namespace {

// A stop without the kernel's evidence stays listed this long, because its agent may still send the record.
constexpr Duration kAwaitCorrectionFor = 1h;
// Ids stay this long, which is more than any watch lags.
constexpr Duration kKeepIdsFor = 5min;
// The controller and the agent see the start of a stop at different times.
constexpr Duration kStartUncertainty = 1min;
constexpr size_t kRevisionsShown = 5;

std::string stopIdOf(const std::string& uid) { return hashOf(uid).substr(4); }

std::string storedFormOf(const auto& value) {
  json::Writer out;
  json::write(out, value);
  return out.take();
}

void sortByStart(std::vector<ListedStop>& stops) {
  std::ranges::sort(stops, {},
                    [](const ListedStop& stop) { return std::tie(stop.status.startedAt, stop.uid); });
}

void forgetRecord(ListedStop& stop) {
  stop.recorded = false;
  const WallTime startedAt = stop.status.startedAt;
  stop.status = {};
  stop.status.startedAt = startedAt;
}

bool isOfSamePod(const ListedStop& stop, const PodTeardown& record) {
  return stop.pod == record.spec.pod.name && stop.node == record.spec.node.name;
}

class HistoryUpdate {
 public:
  HistoryUpdate(WorkloadHistory& history, const HistoryFacts& facts, const HistoryLimits& limits)
      : history_(history),
        status_(history.status),
        facts_(facts),
        limits_(limits),
        counted_(history.status) {}

  // Returns false if the history can no longer tell which recent stops it has counted.
  bool run() {
    for (ListedStop& stop : std::exchange(status_.stops, {})) {
      open_ += static_cast<size_t>(!stop.status.complete());
      listed_.emplace(stop.uid, std::move(stop));
    }
    listDeletions();
    listRecords();
    for (auto& [uid, stop] : listed_) {
      if (followPod(stop)) status_.stops.push_back(std::move(stop));
    }
    sortByStart(status_.stops);
    moveOldStopsToTotals();
    keepWithinBytes();
    status_.runningPods = deferred_ ? "" : facts_.runningPods;
    return dropOldIds();
  }

 private:
  // An open stop that finds no room is listed later, and the history is incomplete until then.
  void list(ListedStop stop) {
    const bool isOpen = !stop.status.complete() && facts_.stateOf(stop) != PodState::Gone;
    if (isOpen && open_ >= limits_.open) {
      deferred_ = true;
      return;
    }
    open_ += static_cast<size_t>(isOpen);
    listed_.emplace(stop.uid, std::move(stop));
  }

  void listDeletions() {
    for (const ListedStop& stop : facts_.deletions) {
      if (!counted_.contain(stop.uid, stop.status.startedAt)) list(stop);
    }
  }

  void listRecords() {
    for (const PodTeardown* record : facts_.records) {
      const std::string& uid = record->spec.pod.uid;
      if (const auto known = listed_.find(uid); known != listed_.end()) {
        if (!isOfSamePod(known->second, *record)) continue;
        known->second = inBrief(listedStopOf(*record));
      } else if (!counted_.contain(uid, record->status.startedAt)) {
        list(inBrief(listedStopOf(*record)));
      }
      if (listed_.contains(uid)) withRecord_.insert(uid);
    }
  }

  // Only the Pod shows the end of an open stop that has no record. Returns false if it was no stop: a record
  // opens when a Node is deleted, and is withdrawn if the Node returns.
  bool followPod(ListedStop& stop) const {
    if (stop.status.complete() || withRecord_.contains(stop.uid)) return true;
    const PodState state = facts_.stateOf(stop);
    if (stop.recorded && state == PodState::Running) return false;
    forgetRecord(stop);
    if (state == PodState::Gone) {
      stop.status.state = State::Complete;
      stop.status.durationMs = std::max<int64_t>(toMillis(facts_.now - stop.status.startedAt), 0);
    }
    return true;
  }

  [[nodiscard]] bool mayBeCorrected(const ListedStop& stop) const {
    const Duration age = facts_.now - stop.status.endedAt();
    const Harm* outage = stop.status.outage();
    if (stop.status.evidence != Evidence::Kernel || stop.status.awaitsClients() ||
        (outage != nullptr && outage->facts.current))
      return age < kAwaitCorrectionFor;
    // The first late client may be yet to come.
    return age < 2 * kLateClientsQuiet && stop.status.traffic && stop.status.traffic->listened();
  }

  // `moves` is asked about each finished stop, the oldest first.
  void moveToTotals(const auto& moves) {
    for (ListedStop& stop : std::exchange(status_.stops, {})) {
      if (stop.status.complete() && moves(stop)) {
        addToTotals(stop);
      } else {
        status_.stops.push_back(std::move(stop));
      }
    }
  }

  void moveOldStopsToTotals() {
    std::set<std::string> kept;
    size_t latest = 0;
    size_t notable = 0;
    for (auto stop = status_.stops.rbegin(); stop != status_.stops.rend(); ++stop) {
      if (!stop->status.complete()) continue;
      latest += 1;
      notable += static_cast<size_t>(stop->status.needsAttention());
      if (latest <= limits_.latest || (stop->status.needsAttention() && notable <= limits_.latest))
        kept.insert(stop->uid);
    }
    moveToTotals([&](const ListedStop& stop) { return !kept.contains(stop.uid) && !mayBeCorrected(stop); });
  }

  void keepWithinBytes() {
    size_t bytes = storedFormOf(status_.stops).size();
    for (const bool evenIfUnsettled : {false, true}) {
      moveToTotals([&](const ListedStop& stop) {
        const bool moves = bytes > limits_.listedBytes && (evenIfUnsettled || !mayBeCorrected(stop));
        if (moves) bytes -= storedFormOf(stop).size();
        return moves;
      });
    }
    // Only open stops are left, and their records are listed again when there is room.
    for (auto stop = status_.stops.rbegin(); stop != status_.stops.rend() && bytes > limits_.listedBytes;
         ++stop) {
      bytes -= storedFormOf(*stop).size();
      forgetRecord(*stop);
      bytes += storedFormOf(*stop).size();
    }
  }

  void addToTotals(const ListedStop& stop) {
    std::vector<StopTotals>& all = status_.totals;
    StopTotals own = totalsOf(history_, stop);
    own.ids = {stopIdOf(stop.uid)};
    auto near = std::ranges::find_if(all, [&](const StopTotals& each) {
      return each.revision == own.revision &&
             std::max(each.to, own.to) - std::min(each.from, own.from) < kRolloutGap;
    });
    if (near == all.end()) near = all.emplace(near);
    addStops(*near, own);
    cutToLimits(*near);
    std::ranges::stable_sort(all, {}, &StopTotals::to);
    if (all.size() > limits_.totals) mergeTwoTotals();
  }

  // The older two totals are, the more time they may span together. So recent stops keep the most exact
  // times.
  void mergeTwoTotals() {
    std::vector<StopTotals>& all = status_.totals;
    const auto lossAt = [&](size_t i) {
      const std::chrono::duration<double> span = all[i + 1].to - std::min(all[i].from, all[i + 1].from);
      const std::chrono::duration<double> age = std::max(facts_.now, all[i + 1].to) - all[i + 1].to + 10min;
      return (all[i].revision == all[i + 1].revision ? 1 : 8) * span / age;
    };
    size_t best = 0;
    for (size_t i = 1; i + 1 < all.size(); ++i) best = lossAt(i) < lossAt(best) ? i : best;
    addStops(all[best + 1], all[best]);
    cutToLimits(all[best + 1]);
    all.erase(all.begin() + static_cast<ptrdiff_t>(best));
  }

  bool dropOldIds() {
    size_t ids = 0;
    for (const StopTotals& each : status_.totals) ids += each.ids.size();
    bool droppedRecent = false;
    for (StopTotals& each : status_.totals) {
      const bool isRecent = deferred_ || facts_.now - each.to < kKeepIdsFor;
      if (ids <= (isRecent ? limits_.recentIds : limits_.ids)) break;
      ids -= std::exchange(each.ids, {}).size();
      status_.countedUntil = std::max(status_.countedUntil, {after(each.to, kStartUncertainty)});
      droppedRecent |= isRecent;
    }
    return !droppedRecent;
  }

  WorkloadHistory& history_;
  WorkloadHistory::Status& status_;
  const HistoryFacts& facts_;
  const HistoryLimits& limits_;
  CountedStops counted_;
  std::map<std::string, ListedStop> listed_;  // by UID
  std::set<std::string> withRecord_;
  size_t open_ = 0;
  bool deferred_ = false;
};

std::vector<RevisionCounts> revisionCountsOf(const WorkloadHistory& history) {
  std::vector<RevisionCounts> counts;
  for (const StopTotals& each : totalsByRevision(history, WallTime::min())) {
    if (counts.size() < kRevisionsShown)
      counts.push_back({each.revision, each.to, each.stops, each.unrecorded, each.notable, each.harmed});
  }
  return counts;
}

}  // namespace

CountedStops::CountedStops(const WorkloadHistory::Status& status) : until_(status.countedUntil) {
  for (const ListedStop& stop : status.stops) listed_[stop.uid] = stop.recorded && stop.status.complete();
  for (const StopTotals& totals : status.totals) ids_.insert(totals.ids.begin(), totals.ids.end());
}

bool CountedStops::contain(const std::string& uid, WallTime startedAt) const {
  return listed_.contains(uid) || startedAt <= until_ || ids_.contains(stopIdOf(uid));
}

bool CountedStops::containRecordOf(const std::string& uid, WallTime startedAt) const {
  return listed_.contains(uid) ? listed_.at(uid) : contain(uid, startedAt);
}

std::optional<WorkloadHistory> advanceHistory(const WorkloadHistory& stored, const HistoryFacts& facts,
                                              const HistoryLimits& limits) {
  WorkloadHistory history = stored;
  WorkloadHistory::Status& status = history.status;
  const bool isExact = HistoryUpdate(history, facts, limits).run();
  listRestarts(status, facts.restarts);
  status.runningRevisions = facts.runningRevisions;
  status.runningRevisions.resize(std::min(status.runningRevisions.size(), kRevisionsShown));
  const bool isEmpty =
      status.stops.empty() && status.totals.empty() && status.restarts.empty() && !stored.status.watchedSince;
  if (isEmpty || storedFormOf(status) == storedFormOf(stored.status)) return std::nullopt;
  // A controller that was already watching at the last write carries on from there.
  if (!status.watchedSince || facts.watchedSince > status.updatedAt)
    status.watchedSince = std::max(status.watchedSince, {facts.watchedSince});
  if (!isExact) status.watchedSince = std::max({status.watchedSince, status.countedUntil, {facts.now}});
  status.updatedAt = facts.now;
  status.revisions = revisionCountsOf(history);
  return history;
}

void joinRecords(WorkloadHistory& history, const std::vector<PodTeardown>& records) {
  std::set<std::string> ids;
  for (const PodTeardown& record : records) ids.insert(stopIdOf(record.spec.pod.uid));
  std::erase_if(history.status.totals, [&](const StopTotals& totals) {
    return std::ssize(totals.ids) == totals.stops && totals.from > history.status.countedUntil &&
           std::ranges::all_of(totals.ids, [&](const std::string& id) { return ids.contains(id); });
  });
  std::vector<ListedStop>& stops = history.status.stops;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < stops.size(); ++i) places[stops[i].uid] = i;
  const CountedStops counted(history.status);
  for (const PodTeardown& record : records) {
    if (const auto place = places.find(record.spec.pod.uid); place != places.end()) {
      if (isOfSamePod(stops[place->second], record)) stops[place->second] = listedStopOf(record);
    } else if (!counted.contain(record.spec.pod.uid, record.status.startedAt)) {
      stops.push_back(listedStopOf(record));
    }
  }
  sortByStart(stops);
}

std::vector<StopTotals> totalsByRevision(const WorkloadHistory& history, WallTime from) {
  std::map<std::string, StopTotals> byName;
  for (const StopTotals& totals : history.status.totals) {
    if (totals.to >= from) addStops(byName[totals.revision], inWords(totals));
  }
  for (const ListedStop& stop : history.status.stops) {
    if (!stop.status.complete() || stop.status.endedAt() >= from)
      addStops(byName[stop.revision], totalsOf(history, stop));
  }
  std::vector<StopTotals> revisions;
  revisions.reserve(byName.size());
  for (auto& [name, totals] : byName) revisions.push_back(std::move(totals));
  std::ranges::stable_sort(revisions, std::greater{}, &StopTotals::to);
  return revisions;
}

StopTotals totalsSince(const WorkloadHistory& history, WallTime from) {
  StopTotals all;
  for (const StopTotals& revision : totalsByRevision(history, from)) addStops(all, revision);
  return all;
}

StopTotals latestRolloutOf(const WorkloadHistory& history) {
  std::vector<std::pair<WallTime, WallTime>> spans;  // the end and the start
  spans.reserve(history.status.totals.size() + history.status.stops.size());
  for (const StopTotals& totals : history.status.totals) spans.emplace_back(totals.to, totals.from);
  for (const ListedStop& stop : history.status.stops)
    spans.emplace_back(stop.status.endedAt(), stop.status.startedAt);
  if (spans.empty()) return {};
  std::ranges::sort(spans, std::greater{});
  WallTime began = spans.front().second;
  for (const auto& [end, start] : spans) {
    if (began - end <= kRolloutGap) began = std::min(began, start);
  }
  const auto revisions = totalsByRevision(history, began);
  return revisions.empty() ? StopTotals() : revisions.front();
}

}  // namespace ebb::diagnosis
