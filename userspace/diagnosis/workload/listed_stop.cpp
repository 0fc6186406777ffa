#include "diagnosis/workload/listed_stop.h"

#include <algorithm>
#include <bit>

#include "diagnosis/findings/gaps.h"
#include "diagnosis/findings/namespaced.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"
#include "diagnosis/workload/totals.h"

namespace ebb::diagnosis {
namespace {

// This applies separately to the causes and the harms of one entry.
constexpr size_t kBriefFindingBytes = 6000;
constexpr size_t kBriefListLength = 16;
constexpr size_t kPodsNamedInTotals = 3;

void abridgeCause(Cause& cause) {
  keepOwnFacts(cause);
  // A healthy sleep is the commonest finding, and its texts can be made again.
  if (cause.remedy && cause.remedy->kind == RemedyKind::NoneSleep) {
    cause.detail = cause.fix = "";
    cause.waitingOn.reset();
  }
}

// Warnings get the room first, and the order stays.
template <class Finding>
bool keepWithinBytes(std::vector<Finding>& findings) {
  size_t room = kBriefFindingBytes;
  std::vector<bool> kept(findings.size());
  for (const bool warnings : {true, false}) {
    for (size_t i = 0; i < findings.size(); ++i) {
      if (findings[i].warns() != warnings) continue;
      cutToLimits(findings[i]);
      const size_t size = storedSizeOf(findings[i]);
      kept[i] = size <= room;
      if (kept[i]) room -= size;
    }
  }
  std::vector<Finding> fitting;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (kept[i]) fitting.push_back(std::move(findings[i]));
  }
  return std::exchange(findings, std::move(fitting)).size() > findings.size();
}

bool shorten(auto& list) {
  const bool isLong = list.size() > kBriefListLength;
  if (isLong) list.resize(kBriefListLength);
  return isLong;
}

void nameFewPods(auto& finding) {
  if (!finding.pods || finding.pods->size() <= kPodsNamedInTotals) return;
  finding.morePods = podCountOf(finding) - static_cast<int64_t>(kPodsNamedInTotals);
  finding.pods->resize(kPodsNamedInTotals);
}

// Rounds up to three significant bits, which adds at most a quarter.
int64_t coarse(int64_t millis) {
  const auto step =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(millis, 256))) / 4);
  return (millis + step - 1) / step * step;
}

}  // namespace

ListedStop listedStopOf(const PodTeardown& record) {
  const auto& [meta, spec, status] = record;
  const bool ofCronJob = spec.workload && historyOwnerOf(record) != *spec.workload;
  return {
      spec.pod.name,     spec.pod.uid, spec.node.name, spec.revision, ofCronJob ? spec.workload->name : "",
      spec.graceSeconds, true,         status};
}

ListedStop unrecordedStopOf(const Pod& pod, WallTime startedAt) {
  ListedStop stop{.pod = pod.meta.name,
                  .uid = pod.meta.uid,
                  .node = pod.nodeName,
                  .revision = pod.revision(),
                  .job = historyOwnerOf(pod) == pod.workloadOrSelf() ? "" : pod.workloadOrSelf().name,
                  .graceSeconds = pod.graceSeconds};
  stop.status.startedAt = startedAt;
  return stop;
}

void abridge(PodTeardown::Status& status) {
  for (Cause& cause : status.causes) abridgeCause(cause);
  for (Harm& harm : status.harms) harm.callers.reset();
  for (const bool hasCut : {keepWithinBytes(status.causes), keepWithinBytes(status.harms),
                            shorten(status.containers), shorten(status.phases), shorten(status.notWatched),
                            status.mountedVolumes && shorten(*status.mountedVolumes)})
    status.truncated |= hasCut;
}

ListedStop inBrief(ListedStop stop) {
  abridge(stop.status);
  return stop;
}

void cutToLimits(StopTotals& totals) {
  for (Cause& cause : totals.causes) nameFewPods(cause);
  for (Harm& harm : totals.harms) nameFewPods(harm);
  keepWithinBytes(totals.causes);
  keepWithinBytes(totals.harms);
  for (const auto& [millis, count] : std::exchange(totals.durations.counts, {}))
    totals.durations.counts[coarse(millis)] += count;
}

PodTeardown recordOf(const WorkloadHistory& history, const ListedStop& stop) {
  PodTeardown record{.meta = {.name = stop.uid},
                     .spec = {.pod = {history.meta.ns, stop.pod, stop.uid},
                              .node = {stop.node},
                              .graceSeconds = stop.graceSeconds,
                              .revision = stop.revision},
                     .status = stop.status};
  if (history.spec.workload.kind != "Pod")
    record.spec.workload = stop.job.empty() ? history.spec.workload : Workload{"Job", stop.job};
  if (!stop.recorded) addGap(record.status, Gap::NoAgent);
  putIntoWords(record.status);
  return record;
}

StopTotals totalsOf(const WorkloadHistory& history, const ListedStop& stop) {
  return totalsOf(recordOf(history, stop), stop.recorded);
}

StopTotals inWords(StopTotals totals) {
  for (Cause& cause : totals.causes) putIntoWords(cause);
  totals.ids.clear();
  return totals;
}

}  // namespace ebb::diagnosis
