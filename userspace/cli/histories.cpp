#include "cli/histories.h"

#include <set>

#include "cli/restarts.h"
#include "diagnosis/open_record.h"
#include "diagnosis/workload/applied_fixes.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/listed_stop.h"
#include "diagnosis/workload/restarts.h"
#include "diagnosis/workload/totals.h"

namespace ebb::cli {
namespace {

Workload ownerOfSubject(const Subject& subject, WallTime now) {
  return historyOwnerOf(Workload{subject.resource.kind, subject.name}, now);
}

bool isWhole(const Subject& subject, WallTime now) {
  if (subject.kind == Subject::Kind::Workload)
    return ownerOfSubject(subject, now).kind == subject.resource.kind;
  return subject.kind != Subject::Kind::Pod && subject.kind != Subject::Kind::Node;
}

void keepOnlyStopsOf(const Subject& subject, WorkloadHistory& history) {
  auto stops = std::move(history.status.stops);
  std::erase_if(
      stops, [&](const ListedStop& stop) { return !belongsTo(subject, diagnosis::recordOf(history, stop)); });
  auto restarts = std::move(history.status.restarts);
  std::erase_if(restarts,
                [&](const Restart& each) { return !belongsTo(subject, each.spec, each.status.startedAt); });
  history.status = {.stops = std::move(stops), .restarts = std::move(restarts)};
}

std::set<std::string> historyKeysOf(const std::vector<Pod>& pods) {
  std::set<std::string> keys;
  for (const Pod& pod : pods) keys.insert(historyKeyOf(pod.meta.ns, historyOwnerOf(pod)));
  return keys;
}

// Returns an empty list if the user may not read the records.
Result<std::vector<PodTeardown>> recordsIfAllowed(const kube::Client& client, const Subject& subject,
                                                  Duration since, SubjectHistories& found) {
  auto records = podRecordsOf(client, subject, since);
  found.recordsDenied = records.failedWith(Fault::Forbidden);
  return found.recordsDenied ? std::vector<PodTeardown>() : std::move(records);
}

void addRecords(SubjectHistories& found, std::vector<PodTeardown> records) {
  std::map<WorkloadHistory*, std::vector<PodTeardown>> byHistory;
  for (PodTeardown& record : records)
    byHistory[&historyIn(found, record.spec.pod.ns, historyOwnerOf(record))].push_back(std::move(record));
  for (const auto& [history, own] : byHistory) diagnosis::joinRecords(*history, own);
}

Result<> addRestarts(const kube::Client& client, const Subject& subject, Duration since,
                     SubjectHistories& found) {
  auto records = restartRecordsOf(client, subject, since);
  if (records.failedWith(Fault::Forbidden)) return {};
  std::map<WorkloadHistory*, std::vector<ContainerRestart>> byHistory;
  for (ContainerRestart& record : EBB_TRY(std::move(records)))
    byHistory[&historyIn(found, record.spec.pod.ns, historyOwnerOf(record))].push_back(std::move(record));
  for (const auto& [history, own] : byHistory) diagnosis::joinRestarts(history->status, own);
  return {};
}

std::vector<PodTeardown> stopsListedIn(const WorkloadHistory& history, WallTime from) {
  std::vector<PodTeardown> records;
  for (const ListedStop& stop : history.status.stops) {
    if (!stop.status.complete() || stop.status.endedAt() >= from)
      records.push_back(diagnosis::recordOf(history, stop));
  }
  return records;
}

void sortOldestFirst(std::vector<PodTeardown>& records) {
  std::ranges::stable_sort(records, {}, [](const PodTeardown& record) { return record.status.startedAt; });
}

// For several workloads, the first of `revisions` gets the last revision of each, and so on.
void addRevisions(const WorkloadHistory& history, WallTime from, const std::vector<Pod>& pods,
                  std::vector<StopTotals>& revisions, printers::WorkloadReport& report) {
  std::vector<Pod> ownPods;
  std::ranges::copy_if(pods, std::back_inserter(ownPods), [&](const Pod& pod) {
    return pod.meta.ns == history.meta.ns && historyOwnerOf(pod) == history.spec.workload;
  });
  std::ranges::move(diagnosis::restartsOfNewestRevision(history, from, ownPods),
                    std::back_inserter(report.restarts));
  std::vector<StopTotals> own = diagnosis::totalsByRevision(history, from);
  if (own.empty()) return;
  if (const Pod* successor = diagnosis::successorOf(own.front(), ownPods)) {
    diagnosis::dropAppliedFixes(own.front(), *successor);
    report.running = successor->revision();
  }
  revisions.resize(std::max(revisions.size(), own.size()));
  for (size_t i = 0; i < own.size(); ++i) diagnosis::addStops(revisions[i], own[i]);
}

// Returns false if the histories show no teardown and no restart.
bool sumUp(const std::vector<const WorkloadHistory*>& histories, WallTime from, const std::vector<Pod>& pods,
           printers::WorkloadReport& report) {
  std::vector<StopTotals> revisions;
  for (const WorkloadHistory* history : histories) {
    addRevisions(*history, from, pods, revisions, report);
    std::ranges::move(stopsListedIn(*history, from), std::back_inserter(report.records));
  }
  if (revisions.empty() && !report.restarts.empty()) revisions.emplace_back();
  sortOldestFirst(report.records);
  StopTotals all;
  for (const StopTotals& revision : revisions) {
    diagnosis::addStops(all, revision);
    report.revisions.push_back(diagnosis::summarize(revision));
  }
  report.summary = diagnosis::summarize(all);
  return !revisions.empty();
}

// A user may have permission to read the records but not the Pods.
Result<std::vector<Pod>> podsIfAllowed(const kube::Client& client, const Subject& subject) {
  auto pods = podsOf(client, subject);
  return pods.failedWith(Fault::Forbidden) ? std::vector<Pod>() : std::move(pods);
}

}  // namespace

Result<> eachHistory(const kube::Client& client, const Subject& subject,
                     const std::function<void(WorkloadHistory)>& each) {
  kube::Query query{.resource = kube::kHistories.resource, .ns = subject.scope()};
  if (subject.kind == Subject::Kind::Workload)
    query.fields =
        kube::fieldIs("metadata.name", historyNameOf(ownerOfSubject(subject, client.clock().wall())));
  // A list that begins again repeats its first items.
  std::set<std::string> seen;
  const auto pass = [&](json::View object) {
    WorkloadHistory history = kube::kHistories.parse(object);
    for (ListedStop& stop : history.status.stops)
      diagnosis::extendBy(stop.status, toMillis(client.clock().wall() - stop.status.endedAt()));
    if (seen.insert(history.meta.key()).second) each(std::move(history));
  };
  const auto listed = client.list(query, pass, [] {});
  return listed || listed.failedWith(Fault::UnknownKind) ? Result<>() : listed.error();
}

Result<> eachHistoryOfPods(const kube::Client& client, const Subject& subject,
                           const std::function<void(const WorkloadHistory&)>& each) {
  const bool selects = subject.kind == Subject::Kind::Selector;
  const auto selected = historyKeysOf(selects ? EBB_TRY(podsOf(client, subject)) : std::vector<Pod>());
  return eachHistory(client, subject, [&](const WorkloadHistory& history) {
    if (!selects || selected.contains(history.meta.key())) each(history);
  });
}

Result<std::vector<PodTeardown>> listedStops(const kube::Client& client, const Subject& subject,
                                             Duration since) {
  std::vector<PodTeardown> records;
  EBB_TRY(eachHistoryOfPods(client, subject, [&](const WorkloadHistory& history) {
    for (PodTeardown& record : stopsListedIn(history, periodStart(client, since))) {
      if (belongsTo(subject, record)) records.push_back(std::move(record));
    }
  }));
  sortOldestFirst(records);
  return records;
}

WorkloadHistory& historyIn(SubjectHistories& histories, const std::string& ns, const Workload& owner) {
  const WorkloadHistory empty{.meta = {.ns = ns, .name = historyNameOf(owner)}, .spec = {owner}};
  return histories.byKey.try_emplace(empty.meta.key(), empty).first->second;
}

Result<SubjectHistories> historiesOf(const kube::Client& client, const Subject& subject, Duration since,
                                     const std::vector<Pod>& pods, ReadRecords records) {
  SubjectHistories found{.whole = isWhole(subject, client.clock().wall())};
  const bool selects = subject.kind == Subject::Kind::Selector;
  const bool readsRecords = records == ReadRecords::Always || !found.whole || selects;
  std::vector<PodTeardown> own;
  if (readsRecords) own = EBB_TRY(recordsIfAllowed(client, subject, since, found));
  // The records show which pods had the labels, and the histories do not.
  if (selects && records == ReadRecords::Always && !found.recordsDenied) {
    addRecords(found, std::move(own));
    EBB_TRY(addRestarts(client, subject, since, found));
    return found;
  }

  std::set<std::string> selected = historyKeysOf(pods);
  for (const PodTeardown& record : own) selected.insert(historyKeyOf(record));
  const Result<> listed = eachHistory(client, subject, [&](WorkloadHistory history) {
    if (!found.whole) keepOnlyStopsOf(subject, history);
    if (selects ? selected.contains(history.meta.key())
                : found.whole || !history.status.stops.empty() || !history.status.restarts.empty())
      found.byKey.emplace(history.meta.key(), std::move(history));
  });
  const bool recordsAnswer = records == ReadRecords::Always && !found.recordsDenied;
  if (!listed && !(recordsAnswer && listed.failedWith(Fault::Forbidden))) return listed.error();
  if (!readsRecords && found.byKey.empty()) own = EBB_TRY(recordsIfAllowed(client, subject, since, found));
  addRecords(found, std::move(own));
  if (readsRecords) EBB_TRY(addRestarts(client, subject, since, found));
  return found;
}

Result<printers::WorkloadReport> findWorkloadTeardowns(const kube::Client& client, const Subject& subject,
                                                       Duration since) {
  const std::vector<Pod> pods = EBB_TRY(podsIfAllowed(client, subject));
  const SubjectHistories found = EBB_TRY(historiesOf(client, subject, since, pods, ReadRecords::Always));
  printers::WorkloadReport report{
      .subject = subject.text(), .since = since, .note = found.recordsDenied ? kOnlyHistories : ""};
  std::vector<const WorkloadHistory*> histories;
  histories.reserve(found.byKey.size());
  for (const auto& [key, history] : found.byKey) histories.push_back(&history);
  if (sumUp(histories, periodStart(client, since), pods, report)) return report;
  return fail(Fault::NotFound, "{} has no recorded teardown{}", subject.text(),
              since > 0s ? fmt::format(" in the last {}; see --since", formatDuration(since)) : "");
}

Result<std::vector<printers::WorkloadReport>> findTeardownsByWorkload(const kube::Client& client,
                                                                      const Subject& subject,
                                                                      Duration since) {
  const std::vector<Pod> pods = EBB_TRY(podsIfAllowed(client, subject));
  std::vector<printers::WorkloadReport> reports;
  const SubjectHistories found = EBB_TRY(historiesOf(client, subject, since, pods, ReadRecords::Always));
  for (const auto& [key, history] : found.byKey) {
    const Workload& workload = history.spec.workload;
    printers::WorkloadReport report{
        .subject = fmt::format("{}/{} in {}", lowercase(workload.kind), workload.name, history.meta.ns),
        .since = since};
    if (sumUp({&history}, periodStart(client, since), pods, report)) reports.push_back(std::move(report));
  }
  return reports;
}

}  // namespace ebb::cli
