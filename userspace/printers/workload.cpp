// Renders the stops of a workload as text.
#include <algorithm>
#include <set>

#include "diagnosis/findings/findings.h"
#include "printers/bars.h"

namespace ebb::printers {
namespace {

std::set<std::string> warningCodesIn(const TeardownStatus& teardown) {
  std::set<std::string> codes;
  for (const Harm& harm : teardown.harms) codes.insert(harm.warns() ? nameOf(harm.code) : "");
  for (const Cause& cause : teardown.causes) codes.insert(cause.warns() ? nameOf(cause.code) : "");
  codes.erase("");
  return codes;
}

std::string describeChange(const diagnosis::WorkloadSummary& before, const diagnosis::WorkloadSummary& last) {
  const auto difference = [](const TeardownStatus& from, const TeardownStatus& without,
                             std::string_view label) {
    std::vector<std::string> codes;
    std::ranges::set_difference(warningCodesIn(from), warningCodesIn(without), std::back_inserter(codes));
    return codes.empty() ? "" : fmt::format(" {}: {}.", label, join(codes, ", "));
  };
  return difference(before.findings, last.findings, "Not seen again") +
         difference(last.findings, before.findings, "New");
}

void renderLatestRollout(std::span<const PodTeardown> rollout, Page& page) {
  const WallTime began = rollout.front().status.startedAt;
  page.labelled("latest",
                fmt::format("{} began at {}.", counted(rollout.size(), "teardown"), formatSeconds(began)));
  const int64_t length = lengthOf(rollout);
  std::vector<Row> lanes;
  for (const auto& [meta, spec, status] : rollout.last(std::min(rollout.size(), kMaxLanes))) {
    const int64_t from = toMillis(status.startedAt - began);
    lanes.push_back({spec.pod.name,
                     rightAligned(status.durationMs),
                     {bar(from, from + status.durationMs, length, page.fancy()),
                      status.needsAttention() ? Style::Red : Style::Blue},
                     verdictOn(status)});
  }
  page.line();
  page.table(lanes, "  ");
  if (rollout.size() > kMaxLanes)
    page.line(
        {{fmt::format("  and {} before these; -o html shows all", rollout.size() - kMaxLanes), Style::Dim}});
}

}  // namespace

std::string headline(const WorkloadReport& report) {
  const auto broken = static_cast<size_t>(diagnosis::failedRequestsOf(report.revisions.front().findings));
  return fmt::format("{} had {}{}{}", report.subject,
                     counted(static_cast<size_t>(report.summary.teardowns), "teardown"),
                     report.since > 0s ? " in the last " + formatDuration(report.since) : "",
                     broken > 0 ? ", and broke " + counted(broken, "request") : "");
}

std::string describeDurations(const diagnosis::WorkloadSummary& summary) {
  return fmt::format("The median is {}, and the longest took {}. {} of {} had a warning or a harm{}.",
                     formatMillis(summary.p50Ms), formatMillis(summary.maxMs), summary.notable,
                     summary.teardowns,
                     summary.open > 0 ? fmt::format(", and {} did not end yet", summary.open) : "");
}

std::vector<std::string> describeRevisions(const WorkloadReport& report) {
  std::vector<std::string> lines;
  const diagnosis::WorkloadSummary& last = report.revisions.front();
  if (report.revisions.size() > 1) {
    const diagnosis::WorkloadSummary& before = report.revisions[1];
    const auto named = [](const std::string& revision) {
      return revision.empty() ? "" : " (" + revision + ")";
    };
    lines.push_back(
        fmt::format("This answer is about the last revision that stopped{}.", named(last.revision)));
    lines.push_back(fmt::format("The one before{} had {}: {}.{}", named(before.revision),
                                counted(static_cast<size_t>(before.teardowns), "teardown"),
                                verdictOn(before.findings), describeChange(before, last)));
  }
  if (!report.running.empty() && last.notable > 0) {
    lines.push_back(
        fmt::format("Revision {} runs now, and none of its pods has stopped. If it has a fix, roll it again "
                    "to confirm that.",
                    report.running));
  }
  return lines;
}

int64_t lengthOf(std::span<const PodTeardown> rollout) {
  const auto last =
      std::ranges::max_element(rollout, {}, [](const PodTeardown& r) { return r.status.endedAt(); });
  return toMillis(last->status.endedAt() - rollout.front().status.startedAt);
}

void render(const WorkloadReport& report, Page& page) {
  const diagnosis::WorkloadSummary& last = report.revisions.front();
  if (!report.restarts.empty()) {
    page.line({{fmt::format("{} has restarts in {}: ", report.subject,
                            counted(report.restarts.size(), "container")),
                Style::Bold},
               {report.restarts.front().status.trigger, styleOf(report.restarts.front().status)}});
    page.line();
    renderRestarts(report.restarts, page);
    if (last.teardowns == 0) return;
    page.line();
  }
  opening(headline(report), last.findings, page);
  page.line();
  const std::vector<std::string> revisions = describeRevisions(report);
  for (const std::string& line : revisions) page.labelled(&line == revisions.data() ? "revision" : "", line);
  page.labelled("duration", describeDurations(last));
  std::vector<PodTeardown> records;
  std::ranges::copy_if(report.records, std::back_inserter(records), [&](const PodTeardown& record) {
    return last.revision.empty() || record.spec.revision == last.revision;
  });
  if (!records.empty()) renderLatestRollout(diagnosis::rolloutsOf(records).back(), page);
  renderFindings(last.findings, page);
  page.line();
  renderNotWatched(last.findings, page);
  page.labelled("preStop", last.preStopSleep.detail);
  page.labelled("grace", last.gracePeriod.detail);
  if (!report.note.empty()) page.labelled("note", report.note);
}

}  // namespace ebb::printers
