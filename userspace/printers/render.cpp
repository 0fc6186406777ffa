#include "printers/render.h"

#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/phases.h"

#include <algorithm>
#include <set>

namespace ebb::printers {
namespace {

constexpr int64_t kBarWidth = 40;
constexpr size_t kMaxLanes = 20;
constexpr size_t kMaxNamed = 5;

// The part before `fromMs` is a wait that began at `heldMs`.
std::string bar(int64_t fromMs, int64_t toMs, int64_t totalMs, bool fancy,
                std::optional<int64_t> heldMs = {}) {
  const auto column = [&](int64_t millis) {
    return std::clamp<int64_t>(millis * kBarWidth / std::max<int64_t>(totalMs, 1), 0, kBarWidth);
  };
  const int64_t from = std::min(column(fromMs), kBarWidth - 1);
  const int64_t held = std::min(column(heldMs.value_or(fromMs)), from);
  std::string text(static_cast<size_t>(held), ' ');
  for (int64_t i = held; i < from; ++i) text += fancy ? "░" : ".";
  for (int64_t i = from; i < column(toMs); ++i) text += fancy ? "█" : "#";
  if (column(toMs) <= from) text += fancy ? "▏" : "|";
  return text;
}

std::string rightAligned(int64_t millis) { return fmt::format("{:>6}", formatMillis(millis)); }

void waterfall(const TeardownStatus& teardown, Page& page) {
  if (teardown.phases.empty()) return;
  const auto longest = std::ranges::max_element(teardown.phases, {}, &Phase::durationMs);
  std::vector<Row> rows;
  int64_t from = 0;
  for (const Phase& phase : teardown.phases) {
    const Style style = &phase == &*longest && teardown.firstWarning() != nullptr ? Style::Red : Style::Blue;
    rows.push_back({fmt::format("{:8}", nameOf(phase.name)),
                    rightAligned(phase.durationMs),
                    {bar(from, from + phase.durationMs, teardown.durationMs, page.fancy()), style}});
    from += phase.durationMs;
  }
  page.line();
  page.table(rows, "  ");
}

void opening(const std::string& words, const TeardownStatus& teardown, Page& page) {
  page.line({{words + ": ", Style::Bold}, {verdictOn(teardown), styleOf(teardown)}});
  waterfall(teardown, page);
}

std::string describeStop(const ContainerStop& stop) {
  std::vector<std::string> steps;
  if (stop.signalMs)
    steps.push_back(fmt::format("{} to {} at {} ({})", stop.signal, stop.process,
                                formatMillis(*stop.signalMs),
                                lowercase(nameOf(stop.fate.value_or(Fate::Unknown)))));
  if (stop.killMs) steps.push_back("SIGKILL at " + formatMillis(*stop.killMs));
  if (stop.exitMs)
    steps.push_back(fmt::format("exit{} at {}", stop.exitCode ? fmt::format(" {}", *stop.exitCode) : "",
                                formatMillis(*stop.exitMs)));
  // 130 and 143 are the usual codes after SIGINT and SIGTERM.
  if (const int32_t code = stop.exitCode.value_or(0); code != 0 && code != 130 && code != 143 && !stop.killMs)
    steps.emplace_back("which reports an error");
  return fmt::format("{}: {}", stop.name, steps.empty() ? "no signal seen" : join(steps, ", "));
}

// Returns the components that did not cause the delay, because their phase finished in under a second.
std::vector<std::string> ruledOut(const PodTeardown::Status& status) {
  std::vector<std::string> cleared;
  if (status.evidence != Evidence::Kernel || status.causes.empty()) return cleared;
  for (const Phase& phase : status.phases) {
    const bool over = status.complete() || &phase != &status.phases.back();
    const bool blamed = phase.name == PhaseName::Notice && status.hasCause(Code::KubeletLate);
    const std::string_view owner = rowOf(diagnosis::kPhases, phase.name).owner;
    if (over && !blamed && phase.durationMs < 1000 && !owner.empty()) cleared.emplace_back(owner);
  }
  return cleared;
}

std::string whatIsMounted(const PodTeardown::Status& status) {
  if (!status.mountedVolumes) return "a volume may still be mounted";
  const bool one = status.mountedVolumes->size() == 1;
  return fmt::format("{} {} {} still mounted", one ? "volume" : "volumes", firstFewOf(*status.mountedVolumes),
                     one ? "is" : "are");
}

std::string evidenceOf(const PodTeardown& record) {
  const std::string& node = record.spec.node.name;
  if (node.empty()) return "the API; the pod never had a node";
  if (record.status.evidence == Evidence::Kernel) return "the kernel of " + node;
  if (record.status.evidence == Evidence::Partial)
    return fmt::format("the kernel of {}, but some events were lost or missed", node);
  return fmt::format("the API only; no record has come from the agent of {}", node);
}

void renderNotWatched(const TeardownStatus& teardown, Page& page) {
  for (const NotWatched& entry : teardown.notWatched) page.labelled("unwatched", describe(entry));
}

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

bool isHealthySleep(const Cause& cause) {
  return !cause.warns() && cause.remedy && cause.remedy->kind == RemedyKind::NoneSleep;
}

void renderHealthySleeps(const TeardownStatus& teardown, Page& page) {
  std::vector<std::string> sleeps;
  for (const Cause& cause : teardown.causes) {
    const std::string sleep = fmt::format("{}s{}", cause.facts.seconds.value_or(0),
                                          cause.container.empty() ? "" : " in " + cause.container);
    if (isHealthySleep(cause) && std::ranges::count(sleeps, sleep) == 0) sleeps.push_back(sleep);
  }
  if (sleeps.empty()) return;
  page.line();
  page.labelled("info", fmt::format("SlowHook: a preStop sleep, as asked ({}).", firstFewOf(sleeps)));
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

std::string headline(const PodTeardown& record) {
  const std::string took = formatMillis(record.status.durationMs);
  const auto broken = static_cast<size_t>(diagnosis::failedRequestsOf(record.status));
  if (const Harm* outage = record.status.outage(); outage != nullptr && outage->warns())
    return fmt::format("pod/{} in {} stopped in {}, and left no ready replica for {}{}", record.spec.pod.name,
                       record.spec.pod.ns, took,
                       outage->facts.current || outage->facts.reason ? "at least " : "",
                       formatMillis(outage->durationMs.value_or(0)));
  if (record.status.complete() && broken > 0)
    return fmt::format("pod/{} in {} stopped in {}, and broke {}", record.spec.pod.name, record.spec.pod.ns,
                       took, counted(broken, "request"));
  return fmt::format(
      "pod/{} in {} {}", record.spec.pod.name, record.spec.pod.ns,
      record.status.complete() ? "took " + took + " to terminate" : "has been terminating for " + took);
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

std::string verdictOn(const TeardownStatus& teardown) {
  if (const Cause* warning = teardown.firstWarning()) return nameOf(warning->code);
  if (const Harm* harm = teardown.firstHarm()) return nameOf(harm->code);
  if (!teardown.complete()) return "nothing is overdue";
  if (teardown.notWatched.empty()) return teardown.notable() ? "as expected" : "healthy";
  std::vector<std::string> kinds;
  kinds.reserve(teardown.notWatched.size());
  for (const NotWatched& entry : teardown.notWatched) kinds.push_back(nameOf(entry.what));
  return fmt::format("no problem seen (not watched: {})", join(kinds, ", "));
}

Style styleOf(const TeardownStatus& teardown) {
  if (teardown.needsAttention()) return Style::Red;
  return teardown.notWatched.empty() ? Style::Green : Style::Yellow;
}

std::string describe(const NotWatched& entry) {
  return std::string(trimmed(fmt::format("{}. {}", nameOf(entry.what), entry.detail)));
}

std::string summary(const Cause& cause, bool open) {
  std::string text(nameOf(cause.code));
  if (!cause.container.empty()) text += " in container " + cause.container;
  if (const auto pods = static_cast<size_t>(podCountOf(cause)); pods > 0) {
    const std::string_view culprit = rowOf(diagnosis::kCauses, cause.code).culprit;
    text += ": " + counted(pods, "pod");
    if (!culprit.empty() && !cause.culprit.empty())
      text += fmt::format(" wait{} on {} {}", pods == 1 ? "s" : "", culprit, cause.culprit);
  }
  std::string cost =
      cause.ongoing && open ? formatMillis(cause.costMs) + " so far" : "cost " + formatMillis(cause.costMs);
  if (explainsRestart(cause)) return fmt::format("{} ({})", text, lowercase(nameOf(cause.basis)));
  return fmt::format("{} ({}, {})", text, cause.costMs > 0 ? cost : "added no time",
                     lowercase(nameOf(cause.basis)));
}

std::string summary(const Harm& harm) {
  const std::string where = harm.container.empty() ? "" : " in container " + harm.container;
  const std::string sum = harm.durationMs ? formatMillis(*harm.durationMs) : std::to_string(harm.count);
  return fmt::format("{}{} ({}{})", nameOf(harm.code), where, harm.pods ? sum + " in all, " : "",
                     lowercase(nameOf(harm.basis)));
}

std::string describeTraffic(const TrafficSummary& traffic) {
  if (!traffic.connections) return "not watched.";
  std::string text = traffic.notWatched.empty() ? "no new connection of a client came after the deletion."
                                                : "no new connection was seen, but not all were watched.";
  if (traffic.lastConnectionMs) {
    text =
        fmt::format("{} came after the deletion, the last at {}.",
                    counted(*traffic.connections, "new connection"), formatMillis(*traffic.lastConnectionMs));
  }
  if (traffic.lastRequestMs && traffic.lastRequestMs.value_or(0) > traffic.lastConnectionMs.value_or(0) + 500)
    text += fmt::format(" The last request came at {}.", formatMillis(*traffic.lastRequestMs));
  if (traffic.sleepSeconds)
    text += fmt::format(" That needs a preStop sleep of {}{}s.", traffic.atLeast ? "at least " : "",
                        *traffic.sleepSeconds);
  if (traffic.awaitsClients == true) text += " More are still coming.";
  return std::string(trimmed(fmt::format("{} {}", text, traffic.advice)));
}

std::string firstFewOf(const std::vector<std::string>& names, int64_t unnamed) {
  const size_t shown = std::min(names.size(), kMaxNamed);
  const int64_t others = static_cast<int64_t>(names.size() - shown) + unnamed;
  const std::string more = others > 0 ? fmt::format(" and {} more", others) : "";
  return join({names.begin(), names.begin() + static_cast<ptrdiff_t>(shown)}, ", ") + more;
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

std::string processesAndForce(const PodTeardown& record) {
  const PodTeardown::Status& status = record.status;
  if (record.spec.node.name.empty())
    return fmt::format("none, because the pod never had a node{}",
                       status.complete() ? "" : "; a forced delete is safe, but would not help");
  if (status.complete()) return status.processesAlive == false ? "gone" : "not seen to exit";
  if (!status.processesAlive) return "unknown, so a forced delete is not safe";
  if (*status.processesAlive)
    return status.forced ? "alive, but the Pod was removed" : "alive, so a forced delete is not safe";
  if (!status.stoppedForGood())
    return "none now, but the kubelet may still start a container, so a forced delete is not safe";
  if (!status.safeToForce())
    return fmt::format("gone, but {}, so a forced delete is not safe", whatIsMounted(status));
  if (status.hasCause(Code::Finalizer)) return "gone; a forced delete is safe, but would not help";
  return "gone, so a forced delete is safe, but it frees only the pod's name";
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

int64_t lengthOf(std::span<const PodTeardown> rollout) {
  const auto last =
      std::ranges::max_element(rollout, {}, [](const PodTeardown& r) { return r.status.endedAt(); });
  return toMillis(last->status.endedAt() - rollout.front().status.startedAt);
}

void renderFindings(const TeardownStatus& teardown, Page& page) {
  for (const Harm& harm : teardown.harms) {
    page.line();
    page.labelled(harm.warns() ? "harm" : "info",
                  fmt::format("{}: {}{}", summary(harm), podCountOf(harm) > 1 ? "In the first pod: " : "",
                              harm.detail));
    if (harm.pods) page.labelled("pods", podsOf(harm));
    std::vector<std::string> callers;
    for (const Caller& caller : harm.callers.value_or(std::vector<Caller>()))
      callers.push_back(fmt::format("{}{}{} ({})", caller.name, caller.name.empty() ? "" : " at ",
                                    caller.address, caller.count));
    if (!callers.empty()) page.labelled("from", firstFewOf(callers));
    page.labelled("fix", harm.fix);
  }
  for (const Cause& cause : teardown.causes) {
    if (isHealthySleep(cause)) continue;
    page.line();
    page.labelled(cause.warns() ? "cause" : "info", summary(cause, !teardown.complete()));
    if (cause.pods && !cause.pods->empty()) page.labelled("pods", podsOf(cause));
    page.labelled("", cause.detail);
    if (cause.waitingOn) page.labelled("wait", cause.waitingOn->detail);
    if (cause.stack && !cause.stack->empty()) page.labelled("stack", join(*cause.stack, " < "));
    page.labelled("fix", cause.fix);
  }
  renderHealthySleeps(teardown, page);
}

void renderEvidence(const PodTeardown& record, Page& page) {
  page.labelled("evidence", evidenceOf(record));
  if (record.status.truncated) page.labelled("", "the record was truncated to its size limits");
  for (const ContainerStop& stop : record.status.containers) page.labelled("", describeStop(stop));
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

void render(const PodReport& report, Page& page) {
  const PodTeardown::Status& status = report.record.status;
  opening(headline(report.record), status, page);
  renderFindings(status, page);
  page.line();
  page.labelled("began", formatSeconds(status.startedAt));
  if (status.trigger == "Completion") {
    page.labelled("trigger", "Completion: the main containers ended, so the kubelet stopped the sidecars");
  } else if (status.trigger != "Deletion") {
    page.labelled("trigger", status.trigger + ": the kubelet stopped the pod; nobody deleted it");
  }
  if (!status.reason.empty()) page.labelled("reason", status.reason);
  if (!status.annotationError.empty()) page.labelled("note", status.annotationError);
  renderEvidence(report.record, page);
  if (const auto cleared = ruledOut(status); !cleared.empty()) page.labelled("not", join(cleared, ", "));
  if (status.traffic) page.labelled("traffic", describeTraffic(*status.traffic));
  renderNotWatched(status, page);
  page.labelled("processes", processesAndForce(report.record));
  if (!report.note.empty()) page.labelled("note", report.note);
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
