// Implements `ebb stuck`, which lists the pods and nodes that are overdue now.
#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/histories.h"
#include "diagnosis/node/episode.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

Result<std::vector<PodTeardown>> openRecords(const kube::Client& client, const std::string& ns) {
  auto records = podTeardowns(client, kube::inState(State::InProgress));
  if (!records.failedWith(Fault::Forbidden)) return records;
  records = listedStops(client, {.ns = ns}, 0s);
  if (!records) return records;
  // A stop without a record has no phases, and is diagnosed from its Pod.
  std::erase_if(*records, [](const PodTeardown& record) {
    return record.status.complete() || record.status.phases.empty();
  });
  writeError(fmt::format("{}\n", kOnlyHistories));
  return records;
}

// Uses the open records, and also diagnoses terminating pods that have none, because ebbtrace may not be
// installed.
Result<std::vector<PodTeardown>> overduePods(const kube::Client& client, const std::string& ns) {
  auto records = EBB_TRY(openRecords(client, ns));
  std::set<std::pair<std::string, std::string>> recorded;
  for (const PodTeardown& record : records) recorded.emplace(record.spec.pod.uid, record.spec.node.name);
  ApiOnlyDiagnoser apiOnly(client);
  for (const Pod& pod : EBB_TRY(client.list(kube::kPods, {.ns = ns}))) {
    if (pod.meta.deleting() && !recorded.contains({pod.meta.uid, pod.nodeName}))
      records.push_back(EBB_TRY(apiOnly.diagnose(pod)));
  }
  std::erase_if(records, [&](const PodTeardown& record) {
    return record.status.firstWarning() == nullptr || (!ns.empty() && record.spec.pod.ns != ns);
  });
  std::ranges::stable_sort(records, {}, [](const PodTeardown& record) { return record.status.startedAt; });
  return records;
}

Span processesOf(const PodTeardown::Status& status) {
  if (!status.processesAlive) return "unknown";
  if (*status.processesAlive) return status.forced ? Span("outlive the Pod", Style::Red) : Span("alive");
  if (!status.stoppedForGood()) return "may still start";
  return status.safeToForce() ? "gone" : "gone, volumes may be mounted";
}

Result<int> stuck(Session& session, const std::string& format) {
  const kube::Client client = EBB_TRY(session.client());
  auto pods = EBB_TRY(overduePods(client, session.explicitNamespace()));
  Result<std::vector<NodeTeardown>> nodes;
  if (session.explicitNamespace().empty())
    nodes = client.list(kube::kNodeTeardowns, {.labels = kube::inState(State::InProgress)});
  if (nodes.failedWith(Fault::UnknownKind)) nodes = std::vector<NodeTeardown>();
  if (!nodes) return nodes.error();
  std::erase_if(*nodes, [](const NodeTeardown& record) { return !diagnosis::isOverdue(record.status); });

  Json all = Json::array();
  for (const PodTeardown& record : pods) all.push_back(kube::toObject(record));
  for (const NodeTeardown& record : *nodes) all.push_back(kube::toObject(record));

  const auto age = [&](const TeardownStatus& teardown) {
    return formatDuration(std::max<Duration>(client.clock().wall() - teardown.startedAt, 0s));
  };
  const auto code = [](const TeardownStatus& teardown) {
    return Span(nameOf(teardown.firstWarning()->code), Style::Red);
  };

  std::vector<Row> rows{{"NAMESPACE", "POD", "NODE", "FOR", "CAUSE", "PROCESSES"}};
  for (const auto& [meta, spec, status] : pods)
    rows.push_back({spec.pod.ns, spec.pod.name, spec.node.name.empty() ? "-" : spec.node.name, age(status),
                    code(status), processesOf(status)});
  for (const auto& [meta, spec, status] : *nodes)
    rows.push_back({"-", "-", spec.node.name, age(status), code(status), "-"});
  if (rows.size() == 1) rows = {{"Nothing is overdue."}};
  printAs(format, all, [&](Page& page) { page.table(rows); });
  return 0;
}

}  // namespace

Command stuckCommand(Flags& program) {
  auto format = std::make_shared<std::string>();
  Flags flags = program.command(
      "stuck", "List the pods and nodes that are overdue now, in every namespace unless -n names one");
  declareOutput(flags, *format);
  return {flags, [format](Session& session) { return stuck(session, *format); }};
}

}  // namespace ebb::cli
