#include "cli/terminating_pods.h"

#include <algorithm>

#include "cli/histories.h"
#include "diagnosis/findings/causes.h"

namespace ebb::cli {
namespace {

Result<std::vector<PodTeardown>> openRecords(const kube::Client& client, const std::string& ns,
                                             bool& denied) {
  auto records = podTeardowns(client, kube::inState(State::InProgress));
  denied = records.failedWith(Fault::Forbidden);
  if (!denied) return records;
  records = listedStops(client, {.ns = ns}, 0s);
  if (records.failedWith(Fault::Forbidden)) return std::vector<PodTeardown>();
  // A stop without a record has no phases.
  if (records)
    std::erase_if(*records, [](const PodTeardown& each) {
      return each.status.complete() || each.status.phases.empty();
    });
  return records;
}

// An agent that still ran would have found a cause by now.
bool isOutOfDate(const PodTeardown& record, const Pod& pod, WallTime now) {
  const auto mayLast = [](const Cause& cause) {
    return cause.warns() || rowOf(diagnosis::kCauses, cause.code).ends == diagnosis::Ends::WhenFixed;
  };
  return now - pod.meta.deletionAt.value_or(now) > 3 * diagnosis::kApiOverdue &&
         std::ranges::none_of(record.status.causes, mayLast);
}

}  // namespace

Result<TerminatingPods> findTerminatingPods(const kube::Client& client, const std::string& ns) {
  TerminatingPods found;
  std::map<std::string, PodTeardown> byUid;
  for (PodTeardown& record : EBB_TRY(openRecords(client, ns, found.recordsDenied))) {
    if (ns.empty() || record.spec.pod.ns == ns) byUid[record.spec.pod.uid] = record;
  }
  found.pods = EBB_TRY(client.list(kube::kPods, {.ns = ns}));
  ApiOnlyDiagnoser apiOnly(client);
  for (const Pod& pod : found.pods) {
    const auto own = byUid.find(pod.meta.uid);
    if (own != byUid.end() &&
        (!own->second.describes(pod) || isOutOfDate(own->second, pod, client.clock().wall())))
      byUid.erase(own);
    if (pod.meta.deleting() && !byUid.contains(pod.meta.uid))
      byUid[pod.meta.uid] = EBB_TRY(apiOnly.diagnose(pod));
  }
  for (auto& [uid, record] : byUid) found.records.push_back(std::move(record));
  std::ranges::stable_sort(found.records, {},
                           [](const PodTeardown& record) { return record.status.startedAt; });
  return found;
}

}  // namespace ebb::cli
