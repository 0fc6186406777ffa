// Renders a drain as text: a lane for each pod, with what its eviction waited for.
#include <algorithm>
#include <set>

#include "printers/bars.h"

namespace ebb::printers {
namespace {

Row lane(const DrainedPod& pod, const NodeReport& report, bool fancy) {
  const NodeTeardown::Status& status = report.record.status;
  const std::string verdict = verdictOn(pod, status);
  Row row{{pod.critical ? "*" : " ", Style::Red}, pod.pod.key()};
  if (!pod.startMs && !pod.heldMs) {
    row.insert(row.end(), {"", {"not yet evicted", Style::Dim}, verdict});
    return row;
  }
  const int64_t end = pod.endMs.value_or(status.durationMs);
  const int64_t start = pod.startMs.value_or(end);
  row.insert(row.end(), {rightAligned(end - std::min(pod.heldMs.value_or(start), start)),
                         {bar(start, end, status.durationMs, fancy, pod.heldMs),
                          pod.critical ? Style::Red : Style::Blue},
                         std::string(trimmed(verdict + progressOf(pod)))});
  return row;
}

}  // namespace

std::vector<ReplacementStep> replacementsBehind(const DrainedPod& pod, const NodeTeardown::Status& status) {
  const auto block = std::ranges::find_if(status.causes, [&](const Cause& cause) {
    return cause.code == Code::EvictionBlocked && cause.pods &&
           std::ranges::count(*cause.pods, pod.pod.key()) > 0;
  });
  std::vector<ReplacementStep> steps;
  if (block == status.causes.end() || !pod.heldMs || !status.replacements) return steps;
  for (ReplacementStep step : *status.replacements) {
    step.startMs = std::max(step.startMs, *pod.heldMs);
    step.endMs = std::min(step.endMs.value_or(status.durationMs), pod.startMs.value_or(status.durationMs));
    if (step.budget == block->culprit && step.endMs > step.startMs) steps.push_back(std::move(step));
  }
  return steps;
}

std::string summary(const ReplacementStep& step) {
  static const std::map<Extensible<Reason>, std::string> kAwaited{
      {Reason::AwaitsCreation, "its end"},       {Reason::AwaitsNode, "a node"},
      {Reason::AwaitsVolume, "a volume"},        {Reason::AwaitsImage, "an image"},
      {Reason::AwaitsInit, "an init container"}, {Reason::AwaitsReadiness, "readiness"},
      {Reason::KeepsCrashing, "a crash loop"}};
  const auto awaited = kAwaited.find(step.facts.reason.value_or(Reason::AwaitsStart));
  return fmt::format("Replacement: {}, {}", valueOf(step.facts.names, "pod"),
                     awaited == kAwaited.end() ? "its start" : awaited->second);
}

std::string headline(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  std::string how =
      status.outcome ? fmt::format("ended as {} after", nameOf(*status.outcome)) : "has been in teardown for";
  if (status.outcome == Outcome::Emptied) how = "was emptied in";
  if (status.outcome == Outcome::Deleted) how = "was deleted in";
  if (status.outcome == Outcome::Returned) how = "returned to service after a drain of";
  return fmt::format("node/{} {} {}", record.spec.node.name, how, formatMillis(status.durationMs));
}

std::string verdictOn(const DrainedPod& pod, const NodeTeardown::Status& status) {
  for (const Cause& cause : status.causes) {
    if (cause.warns() && cause.pods && std::ranges::count(*cause.pods, pod.pod.key()) > 0)
      return nameOf(cause.code);
  }
  return "";
}

const char* progressOf(const DrainedPod& pod) {
  if (pod.endMs) return pod.leftBehind == true ? " (the drainer went on without it)" : "";
  return pod.startMs ? " (terminating)" : " (not yet evicted)";
}

std::vector<const DrainedPod*> inDisplayOrder(const NodeTeardown::Status& status) {
  std::vector<const DrainedPod*> pods;
  pods.reserve(status.pods.size());
  for (const DrainedPod& pod : status.pods) pods.push_back(&pod);
  std::ranges::stable_sort(pods, std::greater{}, [](const DrainedPod* pod) {
    return std::pair(pod->critical, pod->endMs.value_or(INT64_MAX));
  });
  return pods;
}

void render(const NodeReport& report, Page& page) {
  const NodeTeardown::Status& status = report.record.status;
  opening(headline(report.record), status, page);
  const auto pods = inDisplayOrder(status);
  if (!pods.empty() || !status.steps.empty()) {
    std::vector<Row> lanes;
    std::set<std::string> budgetsShown;
    for (const DrainedPod* pod : std::span(pods).first(std::min(pods.size(), kMaxLanes))) {
      lanes.push_back(lane(*pod, report, page.fancy()));
      const auto steps = replacementsBehind(*pod, status);
      if (steps.empty() || !budgetsShown.insert(steps.front().budget).second) continue;
      for (const ReplacementStep& step : steps) {
        const int64_t end = step.endMs.value_or(0);
        lanes.push_back({{pod->critical ? "*" : " ", Style::Red},
                         {"  waits for", Style::Dim},
                         rightAligned(end - step.startMs),
                         {bar(end, end, status.durationMs, page.fancy(), step.startMs), Style::Yellow},
                         summary(step)});
      }
    }
    for (const RemovalStep& step : status.steps) {
      lanes.push_back({"",
                       {"after the drain", Style::Dim},
                       rightAligned(step.endMs - step.startMs),
                       {bar(step.startMs, step.endMs, status.durationMs, page.fancy()), Style::Blue},
                       nameOf(step.code)});
    }
    const bool anyHeld =
        std::ranges::any_of(status.pods, [](const DrainedPod& pod) { return pod.heldMs.has_value(); });
    const std::string held =
        anyHeld ? fmt::format(", and {} the wait before an eviction", page.fancy() ? "░" : "dots") : "";
    page.line();
    page.line(
        {{fmt::format("  {}; * marks the critical path{}", counted(pods.size(), "pod"), held), Style::Dim}});
    page.table(lanes, "  ");
    if (pods.size() > kMaxLanes)
      page.line({{fmt::format("     and {} more; -o html shows all", pods.size() - kMaxLanes), Style::Dim}});
  }
  renderFindings(status, page);
  page.line();
  page.labelled("began", formatSeconds(status.startedAt));
  renderNotWatched(status, page);
  if (!status.drainer.empty()) page.labelled("drainer", status.drainer);
  if (!status.cleaned.empty()) page.labelled("removed", join(status.cleaned, ", "));
  if (!report.note.empty()) page.labelled("note", report.note);
}

}  // namespace ebb::printers
