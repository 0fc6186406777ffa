#include "cli/history.h"

#include <algorithm>
#include <set>

#include "diagnosis/open_record.h"

namespace ebb::cli {
namespace {

using Kind = Subject::Kind;
using Records = std::vector<PodTeardown>;

std::string namespaceOf(const Subject& subject) {
  return subject.kind == Kind::Namespace ? subject.name : subject.ns;
}

// A selector is not checked here, because a record holds its pod's labels in another form.
bool belongsTo(const Subject& subject, const PodRef& pod, const std::string& node,
               const std::optional<Workload>& workload) {
  if (const std::string ns = namespaceOf(subject); !ns.empty() && pod.ns != ns) return false;
  if (subject.kind == Kind::Pod) return pod.name == subject.name;
  if (subject.kind == Kind::Node) return node == subject.name;
  return subject.kind != Kind::Workload || workload == Workload{subject.resource.kind, subject.name};
}

// Lists the records in the subject's namespace that have `labels`, and all records without kNamespaceLabel.
// The controller labels those, so they are listed first or one could be missed.
Result<Records> inNamespaceOf(const kube::Client& client, const Subject& subject, const std::string& labels) {
  const std::string ns = namespaceOf(subject);
  if (ns.empty()) return podTeardowns(client, labels);
  Records records = EBB_TRY(podTeardowns(client, kube::without(kNamespaceLabel)));
  const std::string selector = kube::inNamespace(ns) + (labels.empty() ? "" : "," + labels);
  std::ranges::move(EBB_TRY(podTeardowns(client, selector)), std::back_inserter(records));
  return records;
}

// A stored record may lack its pod's labels. It then counts if another pod of its workload
// matches.
Result<Records> selectedBy(const kube::Client& client, const Subject& subject) {
  const std::string labels = EBB_TRY(kube::aboutPodsWith(subject.name));
  Records records = EBB_TRY(
      podTeardowns(client, subject.ns.empty() ? labels : labels + "," + kube::inNamespace(subject.ns)));
  Records older = EBB_TRY(inNamespaceOf(client, subject, kube::without(kPodLabelsCopiedLabel)));
  if (older.empty()) return records;

  std::set<std::string> workloads;
  const auto keyFor = [](const Pod& pod) {
    return join({pod.meta.ns, pod.workloadOrSelf().kind, pod.workloadOrSelf().name}, "/");
  };
  for (const PodTeardown& record : records) workloads.insert(keyFor(record.spec.toPod()));
  const auto pods = podsOf(client, subject);
  if (!pods && !pods.failedWith(Fault::Forbidden)) return pods.error();
  for (const Pod& pod : pods.value_or(std::vector<Pod>())) workloads.insert(keyFor(pod));
  std::ranges::copy_if(older, std::back_inserter(records), [&](const PodTeardown& record) {
    return workloads.contains(keyFor(record.spec.toPod()));
  });
  return records;
}

Result<Records> candidatesFor(const kube::Client& client, const Subject& subject) {
  switch (subject.kind) {
    case Kind::Pod:
      return podTeardowns(client, kube::aboutSubject(subject.key()));
    case Kind::Node:
      return podTeardowns(client, kube::aboutNode(subject.name));
    case Kind::Workload:
      return inNamespaceOf(client, subject, kube::aboutWorkload({subject.resource.kind, subject.name}));
    case Kind::Selector:
      return selectedBy(client, subject);
    case Kind::Namespace:
    case Kind::Everything:
      return inNamespaceOf(client, subject, "");
    default:
      return fail(Fault::Invalid, "{} is one record; show it with `ebb why`", subject.text());
  }
}

template <class Record>
std::vector<Record> recentOf(std::vector<Record> records, WallTime now, Duration since) {
  for (Record& record : records) diagnosis::extendBy(record.status, toMillis(now - record.status.endedAt()));
  std::set<std::string> seen;
  std::erase_if(records, [&](const Record& record) {
    return (since > 0s && record.status.endedAt() < after(now, -since)) ||
           !seen.insert(record.meta.name).second;
  });
  std::ranges::stable_sort(records, {}, [](const Record& record) { return record.status.startedAt; });
  return records;
}

}  // namespace

Result<Records> podHistory(const kube::Client& client, const Subject& subject, Duration since) {
  Records records = EBB_TRY(candidatesFor(client, subject));
  std::erase_if(records, [&](const PodTeardown& record) {
    return !belongsTo(subject, record.spec.pod, record.spec.node.name, record.spec.workload);
  });
  return recentOf(std::move(records), client.clock().wall(), since);
}

Result<std::vector<NodeTeardown>> nodeHistory(const kube::Client& client, const Subject& subject,
                                              Duration since) {
  const bool all = subject.kind == Kind::Everything && subject.ns.empty();
  if (!all && subject.kind != Kind::Node) return std::vector<NodeTeardown>();
  auto records = client.list(kube::kNodeTeardowns, {.labels = all ? "" : kube::aboutNode(subject.name)});
  if (records.failedWith(Fault::UnknownKind)) return std::vector<NodeTeardown>();
  if (!records) return records.error();
  return recentOf(std::move(*records), client.clock().wall(), since);
}

Result<std::vector<Pod>> podsOf(const kube::Client& client, const Subject& subject) {
  kube::Query query{.ns = namespaceOf(subject)};
  if (subject.kind == Kind::Selector) query.labels = subject.name;
  if (subject.kind == Kind::Pod) query.fields = kube::fieldIs("metadata.name", subject.name);
  if (subject.kind == Kind::Node) query.fields = kube::fieldIs("spec.nodeName", subject.name);
  std::vector<Pod> pods = EBB_TRY(client.list(kube::kPods, query));
  std::erase_if(
      pods, [&](const Pod& pod) { return !belongsTo(subject, PodRef::of(pod), pod.nodeName, pod.workload); });
  return pods;
}

Result<printers::WorkloadReport> findWorkloadTeardowns(const kube::Client& client, const Subject& subject,
                                                       Duration since) {
  Records records = EBB_TRY(podHistory(client, subject, since));
  if (records.empty()) {
    return fail(Fault::NotFound, "{} has no recorded teardown{}", subject.text(),
                since > 0s ? fmt::format(" in the last {}; see --since", formatDuration(since)) : "");
  }
  diagnosis::WorkloadSummary summary = diagnosis::summarize(records);
  return printers::WorkloadReport{subject.text(), since, std::move(records), std::move(summary)};
}

}  // namespace ebb::cli
