#include "diagnosis/workload/restarts.h"

#include <algorithm>

#include "diagnosis/findings/grouping.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/listed_stop.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kRestartsListed = 10;

int64_t countOf(const Restart& restart) { return std::clamp<int64_t>(restart.status.count, 0, INT32_MAX); }

// Returns the listed restarts and the records, the latest first. A record replaces what is listed of it.
std::vector<const Restart*> merged(const std::vector<Restart>& listed, std::vector<const Restart*> records) {
  std::set<std::string> names;
  for (const Restart* record : records) names.insert(record->name());
  for (const Restart& each : listed) {
    if (!names.contains(each.name())) records.push_back(&each);
  }
  std::ranges::sort(records, std::greater{}, [](const Restart* each) {
    return std::tie(each->status.startedAt, each->spec.pod.uid, each->spec.container);
  });
  return records;
}

}  // namespace

void listRestarts(WorkloadHistory::Status& status, const std::vector<const ContainerRestart*>& records) {
  const std::vector<Restart> before = std::exchange(status.restarts, {});
  status.moreRestarts = 0;
  for (const Restart* each : merged(before, {records.begin(), records.end()})) {
    if (status.restarts.size() == kRestartsListed) {
      status.moreRestarts += std::ranges::count(records, each) * countOf(*each);
      continue;
    }
    abridge(status.restarts.emplace_back(*each).status);
  }
}

void joinRestarts(WorkloadHistory::Status& status, const std::vector<ContainerRestart>& records) {
  std::vector<const Restart*> whole;
  whole.reserve(records.size());
  for (const ContainerRestart& record : records) whole.push_back(&record);
  const std::vector<Restart> before = std::exchange(status.restarts, {});
  for (const Restart* each : merged(before, std::move(whole))) status.restarts.push_back(*each);
  status.moreRestarts = 0;
}

std::vector<Restart> restartsSince(const WorkloadHistory& history, WallTime from) {
  std::vector<Restart> restarts;
  for (const Restart& each : history.status.restarts) {
    if (each.status.endedAt() >= from) putIntoWords(restarts.emplace_back(each).status);
  }
  return restarts;
}

int64_t restartCountSince(const WorkloadHistory& history, WallTime from) {
  const std::vector<Restart>& listed = history.status.restarts;
  int64_t count = !listed.empty() && listed.back().status.endedAt() >= from ? history.status.moreRestarts : 0;
  for (const Restart& each : listed) count += each.status.endedAt() >= from ? countOf(each) : 0;
  return count;
}

std::optional<std::string> newestRevisionOf(const std::vector<Pod>& pods) {
  const Pod* newest = nullptr;
  for (const Pod& pod : pods) {
    if (isRunning(pod) && (newest == nullptr || pod.meta.createdAt > newest->meta.createdAt)) newest = &pod;
  }
  return newest == nullptr ? std::nullopt : std::optional(newest->revision());
}

std::vector<Restart> restartsOfNewestRevision(const WorkloadHistory& history, WallTime from,
                                              const std::vector<Pod>& pods) {
  std::vector<Restart> restarts = restartsSince(history, from);
  if (const auto revision = newestRevisionOf(pods))
    std::erase_if(restarts, [&](const Restart& each) { return each.spec.revision != revision; });
  return restarts;
}

void addFindingsOf(const std::vector<Restart>& restarts, TeardownStatus& groups) {
  for (const Restart& each : restarts) {
    const PodTeardown stop{.spec = each.spec, .status = each.status};
    joinGroups(groups.causes, causeGroupsOf(stop));
    joinGroups(groups.harms, harmGroupsOf(stop));
  }
  std::ranges::stable_partition(groups.causes, explainsRestart);
}

}  // namespace ebb::diagnosis
