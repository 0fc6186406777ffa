#include "cli/past_records.h"

#include <algorithm>
#include <set>

#include "diagnosis/open_record.h"

namespace ebb::cli {
namespace {

using Kind = Subject::Kind;
using EachRecord = std::function<void(PodTeardown)>;

bool hasPod(const Subject& subject, const Pod& pod, WallTime aliveAt) {
  if (!subject.scope().empty() && pod.meta.ns != subject.scope()) return false;
  if (subject.kind == Kind::Pod) return pod.meta.name == subject.name;
  if (subject.kind == Kind::Node) return pod.nodeName == subject.name;
  const Workload wanted{subject.resource.kind, subject.name};
  return subject.kind != Kind::Workload || pod.workload == wanted ||
         historyOwnerOf(pod.workloadOrSelf(), aliveAt) == wanted;
}

// Lists the records in the subject's namespace that have `labels`, and all records without kNamespaceLabel.
// The controller labels those, so they are listed first or one could be missed.
Result<> inNamespaceOf(const kube::Client& client, const Subject& subject, const std::string& labels,
                       const EachRecord& each) {
  if (subject.scope().empty()) return eachPodTeardown(client, labels, each);
  EBB_TRY(eachPodTeardown(client, kube::without(kNamespaceLabel), each));
  return eachPodTeardown(client, kube::inNamespace(subject.scope()) + (labels.empty() ? "" : "," + labels),
                         each);
}

// A stored record may lack its pod's labels. It then counts if another pod of its workload matches.
Result<> selectedBy(const kube::Client& client, const Subject& subject, const EachRecord& each) {
  std::set<std::string> workloads;
  const auto keyFor = [](const Pod& pod) { return historyKeyOf(pod.meta.ns, pod.workloadOrSelf()); };
  const std::string labels = EBB_TRY(kube::aboutPodsWith(subject.name));
  EBB_TRY(eachPodTeardown(client, subject.ns.empty() ? labels : labels + "," + kube::inNamespace(subject.ns),
                          [&](PodTeardown record) {
                            workloads.insert(keyFor(record.spec.toPod()));
                            each(std::move(record));
                          }));
  const auto pods = podsOf(client, subject);
  if (!pods && !pods.failedWith(Fault::Forbidden)) return pods.error();
  for (const Pod& pod : pods.value_or(std::vector<Pod>())) workloads.insert(keyFor(pod));
  return inNamespaceOf(client, subject, kube::without(kPodLabelsCopiedLabel), [&](PodTeardown record) {
    if (workloads.contains(keyFor(record.spec.toPod()))) each(std::move(record));
  });
}

Result<> eachCandidate(const kube::Client& client, const Subject& subject, const EachRecord& each) {
  switch (subject.kind) {
    case Kind::Pod:
      return eachPodTeardown(client, kube::aboutSubject(subject.key()), each);
    case Kind::Node:
      return eachPodTeardown(client, kube::aboutNode(subject.name), each);
    case Kind::Workload:
      // The records of a CronJob are labelled with its Jobs.
      return inNamespaceOf(client, subject,
                           subject.resource.kind == "CronJob"
                               ? ""
                               : kube::aboutWorkload({subject.resource.kind, subject.name}),
                           each);
    case Kind::Selector:
      return selectedBy(client, subject, each);
    case Kind::Namespace:
    case Kind::Everything:
      return inNamespaceOf(client, subject, "", each);
    default:
      return fail(Fault::Invalid, "{} is one record; show it with `ebb why`", subject.text());
  }
}

// Extends an open teardown to the present, and returns whether it is in the period.
bool reachesInto(const kube::Client& client, Duration since, TeardownStatus& status) {
  diagnosis::extendBy(status, toMillis(client.clock().wall() - status.endedAt()));
  return status.endedAt() >= periodStart(client, since) || !status.complete();
}

template <class Record>
std::vector<Record> oldestFirst(std::vector<Record> records) {
  std::ranges::stable_sort(records, {}, [](const Record& record) { return record.status.startedAt; });
  return records;
}

}  // namespace

WallTime periodStart(const kube::Client& client, Duration since) {
  return since > 0s ? after(client.clock().wall(), -since) : WallTime::min();
}

bool belongsTo(const Subject& subject, const PodTeardown::Spec& spec, WallTime stoppedAt) {
  return hasPod(subject, spec.toPod(), stoppedAt);
}

bool belongsTo(const Subject& subject, const Pod& pod) {
  return hasPod(subject, pod, pod.meta.createdAt.value_or(WallTime()));
}

Result<> eachPodRecord(const kube::Client& client, const Subject& subject, Duration since,
                       const EachRecord& each) {
  std::set<std::string> seen;
  return eachCandidate(client, subject, [&](PodTeardown record) {
    if (belongsTo(subject, record) && reachesInto(client, since, record.status) &&
        seen.insert(record.meta.name).second)
      each(std::move(record));
  });
}

Result<std::vector<PodTeardown>> podRecordsOf(const kube::Client& client, const Subject& subject,
                                              Duration since) {
  std::vector<PodTeardown> records;
  EBB_TRY(eachPodRecord(client, subject, since,
                        [&](PodTeardown record) { records.push_back(std::move(record)); }));
  return oldestFirst(std::move(records));
}

Result<std::vector<NodeTeardown>> nodeRecordsOf(const kube::Client& client, const Subject& subject,
                                                Duration since) {
  const bool all = subject.kind == Kind::Everything && subject.ns.empty();
  std::vector<NodeTeardown> recent;
  if (!all && subject.kind != Kind::Node) return recent;
  auto records = client.list(kube::kNodeTeardowns, {.labels = all ? "" : kube::aboutNode(subject.name)});
  if (records.failedWith(Fault::UnknownKind)) return recent;
  for (NodeTeardown& record : EBB_TRY(std::move(records))) {
    if (reachesInto(client, since, record.status)) recent.push_back(std::move(record));
  }
  return oldestFirst(std::move(recent));
}

Result<std::vector<Pod>> podsOf(const kube::Client& client, const Subject& subject) {
  kube::Query query{.ns = subject.scope()};
  if (subject.kind == Kind::Selector) query.labels = subject.name;
  if (subject.kind == Kind::Pod) query.fields = kube::fieldIs("metadata.name", subject.name);
  if (subject.kind == Kind::Node) query.fields = kube::fieldIs("spec.nodeName", subject.name);
  std::vector<Pod> pods = EBB_TRY(client.list(kube::kPods, query));
  std::erase_if(pods, [&](const Pod& pod) { return !belongsTo(subject, pod); });
  return pods;
}

}  // namespace ebb::cli
