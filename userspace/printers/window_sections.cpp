#include "printers/window_sections.h"

#include <algorithm>

#include "base/local_time.h"

namespace ebb::printers {
namespace {

using diagnosis::Report;
using diagnosis::WindowTotals;

struct Measure {
  const char* name;
  int64_t WindowTotals::*value;
  bool isTime = false;
};

constexpr auto kMeasures = std::to_array<Measure>({
    {"Nodes drained", &WindowTotals::drains},
    {"Nodes removed", &WindowTotals::nodesRemoved},
    {"Time of all drains", &WindowTotals::drainMs, true},
    {"Of that, wasted on critical paths", &WindowTotals::criticalMs, true},
    {"Rollouts", &WindowTotals::rollouts},
    {"Pods stopped", &WindowTotals::stops},
    {"Time wasted by all pods", &WindowTotals::totalMs, true},
    {"Broken requests", &WindowTotals::brokenRequests},
    {"Interrupted jobs and workers", &WindowTotals::interruptedWork},
    {"Outages", &WindowTotals::outages},
    {"Time without a ready replica", &WindowTotals::outageMs, true},
    {"Container restarts", &WindowTotals::restarts},
});

std::string timeCell(int64_t millis) { return millis == 0 ? "-" : formatMillis(millis); }
std::string countCell(int64_t count) { return count == 0 ? "-" : std::to_string(count); }

std::string workloadCell(const std::string& ns, const Workload& workload) {
  return workload.name.empty() ? "the nodes"
                               : fmt::format("{}/{} in {}", lowercase(workload.kind), workload.name, ns);
}

Section totalsSection(const Report& report) {
  Section section{"Totals",
                  fmt::format("The window before began at {}.", formatLocal(report.previous.from)),
                  {"Measure", ">This window", ">The window before", ">Change"}};
  for (const Measure& measure : kMeasures) {
    const auto figure = [&](int64_t value) {
      return measure.isTime && value > 0 ? formatMillis(value) : std::to_string(value);
    };
    const int64_t change = report.totals.*measure.value - report.previous.*measure.value;
    section.rows.push_back({measure.name, figure(report.totals.*measure.value),
                            figure(report.previous.*measure.value),
                            change == 0 ? "none" : (change > 0 ? "+" : "-") + figure(std::abs(change))});
  }
  return section;
}

Section fixesSection(const Report& report) {
  Section section{"The fixes that would save the most",
                  report.fixes.empty()
                      ? "No Warning cost any time."
                      : "A drain still waits for its next slowest pod, so one fix alone can save it little.",
                  {"Where", "Cause", ">Drain time saved", ">Pod time saved", "Fix"}};
  for (const diagnosis::ReportedFix& fix : report.fixes)
    section.rows.push_back({workloadCell(fix.ns, fix.workload), fix.code, timeCell(fix.drainSavedMs),
                            timeCell(fix.savedMs), fix.fix});
  return section;
}

Section nodesSection(const Report& report) {
  Section section{
      "Nodes", "No node was drained or removed.", {"Node", "Began", ">Took", "Outcome", ">Pods", "Problem"}};
  if (report.nodes.empty()) return section;
  const auto [first, last] = spanOfDrains(report);
  section.text = fmt::format("The timeline runs from {} to {}.", formatLocal(first, "%F %T %Z"),
                             formatLocal(last, "%F %T %Z"));
  const std::chrono::duration<double> length = std::max<Duration>(last - first, 1ms);
  std::vector<diagnosis::ReportedNode> nodes = report.nodes;
  if (nodes.size() > kOpenRows) {
    section.text += " Nodes with a problem come first, the slowest at the top.";
    std::ranges::stable_sort(nodes, std::greater{}, [](const diagnosis::ReportedNode& node) {
      return node.cause.empty() && node.harm.empty() ? -1 : node.durationMs;
    });
  }
  for (const diagnosis::ReportedNode& node : nodes) {
    const std::string problem =
        node.cause + (node.cause.empty() || node.harm.empty() ? "" : ", ") + node.harm;
    section.rows.push_back({node.name, formatLocal(node.startedAt, "%m-%d %T"), formatMillis(node.durationMs),
                            node.outcome, std::to_string(node.pods), problem.empty() ? "-" : problem});
    const Duration start = node.startedAt - first;
    section.bars.push_back(
        {start / length, (start + std::chrono::milliseconds(node.durationMs)) / length, !problem.empty()});
  }
  return section;
}

Section causesSection(const Report& report) {
  Section section{
      "Time by cause",
      report.causes.empty()
          ? "No stop had a Warning cause."
          : "The total is that of all pods. Only the time on a critical path made a drain longer.",
      {"Cause", ">Critical path", ">Total"}};
  for (const diagnosis::ReportedCause& cause : report.causes)
    section.rows.push_back({cause.code, timeCell(cause.criticalMs), timeCell(cause.totalMs)});
  return section;
}

Section workloadsSection(const Report& report) {
  Section section{"Time and harm by workload",
                  "",
                  {"Workload", ">Stops", ">Critical path", ">Total", ">Broken requests", ">Lost work",
                   ">Outage", ">Restarts", "Problems"}};
  for (const diagnosis::ReportedWorkload& each : report.workloads) {
    if (!each.hasProblem()) continue;
    section.rows.push_back({workloadCell(each.ns, each.workload), countCell(each.stops),
                            timeCell(each.criticalMs), timeCell(each.totalMs), countCell(each.brokenRequests),
                            countCell(each.interruptedWork), timeCell(each.outageMs),
                            countCell(each.restarts), join(each.codes, ", ")});
  }
  section.text = fmt::format("A problem was seen in {} of {}. Those with a harm come first.",
                             section.rows.size(), counted(report.workloads.size(), "workload"));
  return section;
}

}  // namespace

std::string titleOf(const Report& report) {
  return "Teardown report for " + (report.ns.empty() ? "the cluster" : "namespace " + report.ns);
}

std::string describeWindow(const Report& report) {
  return fmt::format("It covers {}, from {} to {}.", formatDuration(report.totals.until - report.totals.from),
                     formatLocal(report.totals.from), formatLocal(report.totals.until));
}

std::vector<Section> sectionsOf(const Report& report) {
  return {totalsSection(report), fixesSection(report), nodesSection(report), causesSection(report),
          workloadsSection(report)};
}

std::pair<WallTime, WallTime> spanOfDrains(const Report& report) {
  WallTime last = report.nodes.front().startedAt;
  for (const diagnosis::ReportedNode& node : report.nodes)
    last = std::max(last, node.startedAt + std::chrono::milliseconds(node.durationMs));
  return {report.nodes.front().startedAt, last};
}

}  // namespace ebb::printers
