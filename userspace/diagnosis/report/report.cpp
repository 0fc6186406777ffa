#include "diagnosis/report/report.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/report/drain_costs.h"
#include "diagnosis/workload/listed_stop.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kFixesReported = 5;

bool isOwnersToFix(const Extensible<Code>& code) {
  return rowOf(kCauses, code).ends == Ends::AtDeadline || code == Code::OomKilled ||
         code == Code::Finalizer || code == Code::EvictionBlocked || code == Code::DisruptionOptOut;
}

void noteCode(ReportedWorkload& workload, const std::string& code) {
  if (std::ranges::count(workload.codes, code) == 0) workload.codes.push_back(code);
}

void keepEarliest(std::optional<WallTime>& earliest, WallTime time) {
  earliest = std::min(earliest.value_or(time), time);
}

Costs harmsOf(const StopTotals& stops) {
  Costs costs{.stops = stops.stops, .brokenRequests = failedRequestsOf({.harms = stops.harms})};
  for (const Harm& harm : stops.harms) {
    if (!harm.warns()) continue;
    if (harm.code == HarmCode::WorkInterrupted) costs.interruptedWork += harm.count;
    if (harm.code == HarmCode::NoReadyReplica) costs.outages += harm.count;
    costs.outageMs += harm.durationMs.value_or(0);
  }
  return costs;
}

// A revision was rolled out of service if its pods stopped, and others have run since.
bool wasReplaced(const WorkloadHistory::Status& status, const std::string& revision) {
  if (revision.empty() || std::ranges::count(status.runningRevisions, revision) > 0) return false;
  return !status.runningRevisions.empty() ||
         (!status.revisions.empty() && status.revisions.front().name != revision);
}

template <class Row>
std::vector<Row> costliestFirst(std::map<std::string, Row>& byKey, const auto& cost) {
  std::vector<Row> rows;
  rows.reserve(byKey.size());
  for (auto& [key, row] : byKey) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, std::greater{}, cost);
  return rows;
}

}  // namespace

void Costs::add(const Costs& more) {
  for (const auto sum :
       {&Costs::stops, &Costs::totalMs, &Costs::criticalMs, &Costs::brokenRequests, &Costs::interruptedWork,
        &Costs::outages, &Costs::outageMs, &Costs::rollouts, &Costs::restarts})
    this->*sum += more.*sum;
}

ReportedWorkload& ReportBuilder::Window::workload(const std::string& ns, const Workload& owner) {
  return workloads.try_emplace(historyKeyOf(ns, owner), ReportedWorkload{{}, ns, owner}).first->second;
}

ReportedFix& ReportBuilder::Window::fix(const Cause& cause, const std::string& ns, const Workload& owner) {
  const bool isOwn = isOwnersToFix(cause.code) && !owner.name.empty();
  const ReportedFix added{nameOf(cause.code), isOwn ? ns : "", isOwn ? owner : Workload(), cause.fix};
  return fixes.try_emplace(added.code + " " + historyKeyOf(added.ns, added.workload), added).first->second;
}

void ReportBuilder::Window::spend(const Cause& cause, const std::string& ns, const Workload* owner,
                                  const Costs& time) {
  const std::string code = nameOf(cause.code);
  ReportedCause& sum = causes.try_emplace(code, ReportedCause{code}).first->second;
  sum.totalMs += time.totalMs;
  sum.criticalMs += time.criticalMs;
  totals.add(time);
  fix(cause, ns, owner == nullptr ? Workload() : *owner).savedMs += time.totalMs;
  if (owner == nullptr) return;
  workload(ns, *owner).add(time);
  noteCode(workload(ns, *owner), code);
}

ReportBuilder::ReportBuilder(WallTime from, WallTime until, std::string ns) : ns_(std::move(ns)) {
  std::tie(present_.totals.from, present_.totals.until) = std::tie(from, until);
  std::tie(previous_.totals.from, previous_.totals.until) = std::tuple(from - (until - from), from);
}

ReportBuilder::Window* ReportBuilder::windowAt(WallTime time) {
  if (time < previous_.totals.from || time >= present_.totals.until) return nullptr;
  return time < present_.totals.from ? &previous_ : &present_;
}

void ReportBuilder::noteRecord(const PodTeardown& record) {
  keepEarliest(gaps_.oldestRecord, record.status.startedAt);
}

void ReportBuilder::add(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  keepEarliest(gaps_.knownSince, status.startedAt);
  const auto isInScope = [&](const DrainedPod& pod) { return ns_.empty() || pod.pod.ns == ns_; };
  const int64_t pods = std::ranges::count_if(status.pods, isInScope);
  Window* window = windowAt(status.startedAt);
  if (window == nullptr || (pods == 0 && !ns_.empty())) return;
  const int64_t durationMs = std::clamp<int64_t>(status.durationMs, 0, INT32_MAX);
  window->totals.drains += 1;
  window->totals.nodesRemoved += static_cast<int64_t>(status.nodeGoneMs.has_value());
  window->totals.drainMs += durationMs;

  ReportedNode node{record.spec.node.name,
                    record.meta.name,
                    status.startedAt,
                    durationMs,
                    status.outcome ? nameOf(*status.outcome) : std::string(nameOf(status.state)),
                    pods};
  std::map<ReportedFix*, std::vector<CauseShare>> byFix;
  for (const CauseShare& share : sharesOf(status)) {
    const DrainedPod* pod = share.pod;
    if (pod == nullptr ? !ns_.empty() : !isInScope(*pod)) continue;
    const Cause& cause = *share.cause;
    if (node.cause.empty()) node.cause = nameOf(cause.code);
    const std::string ns = pod == nullptr ? "" : pod->pod.ns;
    const Workload* owner = pod != nullptr && pod->workload ? &*pod->workload : nullptr;
    // A pod's own record has the total time of its other causes.
    int64_t totalMs = pod == nullptr || cause.code == Code::NodeUnreachable ? share.criticalMs : 0;
    if (pod != nullptr && pod->heldBy == cause.code)
      totalMs = std::clamp(pod->startMs.value_or(durationMs) - pod->heldMs.value_or(0), share.criticalMs,
                           std::max(durationMs, share.criticalMs));
    window->spend(cause, ns, owner, {.totalMs = totalMs, .criticalMs = share.criticalMs});
    byFix[&window->fix(cause, ns, owner == nullptr ? Workload() : *owner)].push_back(share);
  }
  for (const auto& [fix, shares] : byFix) fix->drainSavedMs += timeSavedWithout(shares, status);
  if (window != &present_) return;
  if (const Harm* harm = status.firstHarm(); harm != nullptr && ns_.empty()) node.harm = nameOf(harm->code);
  gaps_.open += static_cast<int64_t>(!status.complete());
  gaps_.truncatedDrains += static_cast<int64_t>(status.truncated);
  nodes_.push_back(std::move(node));
}

void ReportBuilder::addStops(const WorkloadHistory& history, const StopTotals& stops, Window& window) {
  const Workload& owner = history.spec.workload;
  ReportedWorkload& workload = window.workload(history.meta.ns, owner);
  const Costs harms = harmsOf(stops);
  workload.add(harms);
  window.totals.add(harms);
  for (const Harm& harm : stops.harms) {
    if (harm.warns()) noteCode(workload, nameOf(harm.code));
  }
  for (const auto& [code, millis] : stops.wastedMsByCode) {
    const Extensible<Code> wanted(code);
    const auto example = std::ranges::find_if(
        stops.causes, [&](const Cause& each) { return each.warns() && each.code == wanted; });
    window.spend(example == stops.causes.end() ? Cause{.code = wanted} : *example, history.meta.ns, &owner,
                 {.totalMs = millis});
  }
  if (&window != &present_) return;
  gaps_.unrecorded += stops.unrecorded;
  gaps_.untraced += stops.untraced;
  gaps_.open += stops.open;
  gaps_.partlyWatched += static_cast<int64_t>(!stops.notWatched.empty());
}

void ReportBuilder::add(const WorkloadHistory& history) {
  const WorkloadHistory::Status& status = history.status;
  std::map<std::string, WallTime> lastStops;  // by revision
  const auto take = [&](const StopTotals& stops) {
    keepEarliest(gaps_.knownSince, stops.from);
    keepEarliest(gaps_.oldestStop, stops.to);
    lastStops[stops.revision] = std::max(lastStops[stops.revision], stops.from);
    Window* window = windowAt(stops.from);
    if (stops.stops > 1 && (window == &present_) != (windowAt(stops.to) == &present_))
      gaps_.acrossEdge += stops.stops;
    if (window != nullptr) addStops(history, stops, *window);
  };
  for (const StopTotals& totals : status.totals) take(inWords(totals));
  for (const ListedStop& stop : status.stops) take(totalsOf(history, stop));

  const auto count = [&](WallTime at, const Costs& costs) {
    Window* window = windowAt(at);
    if (window == nullptr) return;
    window->workload(history.meta.ns, history.spec.workload).add(costs);
    window->totals.add(costs);
  };
  for (const auto& [revision, at] : lastStops) {
    if (wasReplaced(status, revision)) count(at, {.rollouts = 1});
  }
  for (const Restart& restart : status.restarts) {
    const int64_t restarts = std::clamp<int64_t>(restart.status.count, 0, INT32_MAX);
    count(restart.status.startedAt,
          {.restarts = restarts + (&restart == &status.restarts.back() ? status.moreRestarts : 0)});
    if (windowAt(restart.status.firstAt) != &present_ && windowAt(restart.status.startedAt) == &present_)
      gaps_.acrossEdge += restarts;
  }
  if (status.watchedSince) keepEarliest(gaps_.knownSince, *status.watchedSince);
  gaps_.watchedLate +=
      static_cast<int64_t>(status.watchedSince && windowAt(*status.watchedSince) == &present_);
}

std::vector<std::string> ReportBuilder::describeGaps() const {
  std::vector<std::string> notes;
  const auto& since = gaps_.knownSince;
  if (!since) {
    notes.emplace_back("There is no record and no history at all. Run `ebb doctor`.");
  } else if (*since > previous_.totals.from) {
    notes.push_back(fmt::format("Nothing is known from before {}, so {}.", formatSeconds(*since),
                                *since > present_.totals.from
                                    ? "this window is incomplete, and the one before is empty"
                                    : "the window before is incomplete"));
  }
  if (gaps_.oldestRecord > previous_.totals.from && gaps_.oldestStop && gaps_.oldestStop < gaps_.oldestRecord)
    notes.push_back(
        fmt::format("The oldest stored record is from {}. Earlier stops come from the histories, and earlier "
                    "drains may have expired.",
                    formatSeconds(*gaps_.oldestRecord)));
  const auto note = [&](int64_t count, std::string_view noun, std::string_view rest) {
    if (count > 0) notes.push_back(fmt::format("{} {}", counted(static_cast<size_t>(count), noun), rest));
  };
  if (since <= present_.totals.from)
    note(gaps_.watchedLate, "workload", "had a gap in the controller's watch, so a stop may be missing.");
  note(gaps_.unrecorded, "stop", "left no record.");
  note(gaps_.untraced, "stop", "had no agent, or one that missed events.");
  note(gaps_.open, "teardown", "had not ended yet.");
  note(gaps_.truncatedDrains, "drain", "had more pods or causes than a record can hold.");
  if (gaps_.partlyWatched > 0)
    notes.emplace_back(
        "Some stops used what ebbtrace cannot watch, so the harms are a lower bound. `ebb why` says which.");
  if (gaps_.acrossEdge > 0)
    notes.push_back(fmt::format(
        "{} stops or restarts are known only as sums that cross an edge of the window.", gaps_.acrossEdge));
  return notes;
}

Report ReportBuilder::finish() && {
  Report report{ns_, present_.totals, previous_.totals, std::move(nodes_)};
  report.incomplete = describeGaps();
  std::ranges::stable_sort(report.nodes, {}, &ReportedNode::startedAt);
  report.causes = costliestFirst(
      present_.causes, [](const ReportedCause& each) { return std::pair(each.criticalMs, each.totalMs); });
  report.workloads = costliestFirst(present_.workloads, [](const ReportedWorkload& each) {
    return std::tuple(each.hasProblem(), each.harmed(), each.criticalMs + each.totalMs + each.outageMs,
                      each.brokenRequests);
  });
  std::erase_if(present_.fixes,
                [](const auto& entry) { return entry.second.savedMs + entry.second.drainSavedMs == 0; });
  report.fixes = costliestFirst(present_.fixes,
                                [](const ReportedFix& each) { return each.savedMs + each.drainSavedMs; });
  report.fixes.resize(std::min(report.fixes.size(), kFixesReported));
  return report;
}

}  // namespace ebb::diagnosis
