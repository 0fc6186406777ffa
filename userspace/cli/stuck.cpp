// Implements `ebb stuck`, which lists the pods and nodes that are overdue now.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/histories.h"
#include "cli/restarts.h"
#include "cli/terminating_pods.h"
#include "diagnosis/node/episode.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

Span processesOf(const PodTeardown::Status& status) {
  if (!status.processesAlive) return "unknown";
  if (*status.processesAlive) return status.forced ? Span("outlive the Pod", Style::Red) : Span("alive");
  if (!status.stoppedForGood()) return "may still start";
  return status.safeToForce() ? "gone" : "gone, volumes may be mounted";
}

Result<int> stuck(Session& session, const std::string& format) {
  const kube::Client client = EBB_TRY(session.client());
  TerminatingPods terminating = EBB_TRY(findTerminatingPods(client, session.explicitNamespace()));
  if (terminating.recordsDenied) writeError(fmt::format("{}\n", kOnlyHistories));
  std::vector<PodTeardown>& pods = terminating.records;
  std::erase_if(pods, [](const PodTeardown& record) { return record.status.firstWarning() == nullptr; });
  Result<std::vector<NodeTeardown>> nodes;
  if (session.explicitNamespace().empty())
    nodes = client.list(kube::kNodeTeardowns, {.labels = kube::inState(State::InProgress)});
  const bool seesNodes = !nodes.failedWith(Fault::UnknownKind);
  if (!seesNodes) nodes = std::vector<NodeTeardown>();
  if (!nodes) return nodes.error();
  std::erase_if(*nodes, [](const NodeTeardown& record) { return !diagnosis::isOverdue(record.status); });

  std::vector<ContainerRestart> restarts =
      EBB_TRY(restartsOf(client, {.ns = session.explicitNamespace()}, 0s));
  std::erase_if(restarts, [&](const ContainerRestart& each) { return !stillHangs(each, terminating.pods); });

  Json all = Json::array();
  for (const ContainerRestart& record : restarts) all.push_back(kube::toObject(record));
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
  for (const Restart& restart : restarts) {
    const auto& [spec, status] = restart;
    const auto cause = std::ranges::max_element(status.causes, {}, &Cause::costMs);
    rows.push_back({spec.pod.ns,
                    spec.pod.name,
                    spec.node.name,
                    age(status),
                    {cause == status.causes.end() ? status.trigger : nameOf(cause->code), Style::Red},
                    fmt::format("alive; {} restarts {}", status.trigger, spec.container)});
  }
  for (const auto& [meta, spec, status] : *nodes)
    rows.push_back({"-", "-", spec.node.name, age(status), code(status), "-"});
  if (rows.size() == 1)
    rows = {{seesNodes
                 ? "Nothing is overdue."
                 : "No pod is overdue. Without ebbtrace's CRDs, only `ebb why node/NAME` checks a node."}};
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
