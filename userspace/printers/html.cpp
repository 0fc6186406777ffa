// Renders a record as one HTML page. The page has no script, loads no other file, and escapes every name.
#include <algorithm>
#include <array>
#include <set>

#include "diagnosis/phases.h"
#include "diagnosis/workload/restarts.h"
#include "printers/markup.h"
#include "printers/render.h"

namespace ebb::printers {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; margin: 24px; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 20px; margin: 0 } h1 b { color: #b3261e } h1 b.ok { color: #1b7a43 } h1 b.unsure { color: inherit }
.when, .axis, .aside, .legend small { color: #5b6575 } .when { margin: 2px 0 14px }
main { display: flex; gap: 28px; flex-wrap: wrap-reverse; align-items: flex-end }
.chart { flex: 4 1 800px; min-width: 0 } aside { flex: 1 1 300px; columns: 300px; column-gap: 28px }
.lanes { display: grid; grid-template-columns: fit-content(40%) 1fr max-content max-content; column-gap: 12px }
.lane { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; font-size: 12px; line-height: 16px; break-inside: avoid }
.lane:nth-child(even) { background: #f5f6f9 } .lane:hover { background: #e4e9f1 }
.lane.whole { font-weight: 600; margin-bottom: 8px; background: none } .lane.critical { font-weight: 700; background: #fdeceb }
.lane.critical .name::before { content: "\25B6  "; color: #b3261e } .took { text-align: right; font-variant-numeric: tabular-nums }
.track { position: relative; background: linear-gradient(to right, #c9cfd9 1px, #0000 0) 0 / var(--tick) }
.track i { position: absolute; top: 2px; height: 12px; min-width: 1px }
.lane.axis { position: sticky; top: 0; z-index: 1; height: 16px; background: #fff; border-bottom: 1px solid #c9cfd9 }
.axis .track span { position: absolute; padding-left: 3px; white-space: nowrap }
.legend { margin-bottom: 10px; font-size: 12px; columns: 230px } .legend div { break-inside: avoid } .legend small { font-size: inherit }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 4px }
section { border-left: 3px solid #b3261e; padding-left: 12px; margin-bottom: 18px; break-inside: avoid } section.free { border-color: #c9cfd9 }
h2 { font-size: 14px; margin: 0 } section p { margin: 4px 0 } pre, .aside { font-size: 12px; margin: 4px 0; white-space: pre-wrap }
i { background: #d8dce3 } .Replacement { background: repeating-linear-gradient(90deg, #b3261e 0 5px, #f4c7c3 0 7px) }
)";

constexpr const char* kUnrecorded = "Unrecorded";
constexpr const char* kReplacement = "Replacement";

// These are drawn like phases, but they are waits of the drainer.
struct DrainWait {
  Code code;
  std::string_view colour;
  std::string_view legend;
};

constexpr auto kDrainWaits = std::to_array<DrainWait>({
    {Code::EvictionBlocked, "repeating-linear-gradient(45deg, #b3261e 0 3px, #fff 0 6px)",
     "a budget refuses the eviction"},
    {Code::DisruptionOptOut, "repeating-linear-gradient(-45deg, #7b3294 0 3px, #fff 0 6px)",
     "the pod has opted out"},
    {Code::VolumeDetachPending, "#5ab4ac", "volumes detach"},
    {Code::MachineTerminating, "#8c6d31", "the cloud ends the machine"},
    {Code::Finalizer, "#e7298a", "a finalizer holds the Node"},
});

std::string styleSheet() {
  std::string style(kStyle);
  for (const auto& phase : diagnosis::kPhases)
    style += fmt::format(".{} {{ background: {} }} ", nameOf(phase.key), phase.colour);
  for (const DrainWait& wait : kDrainWaits)
    style += fmt::format(".{} {{ background: {} }} ", nameOf(wait.code), wait.colour);
  return style;
}

class Chart {
 public:
  explicit Chart(int64_t totalMs) : totalMs_(std::max<int64_t>(totalMs, 1)) {}

  void lane(std::string_view kind, std::string_view name, int64_t fromMs, int64_t toMs,
            const std::vector<Phase>& phases, std::string_view verdict,
            const std::vector<ReplacementStep>& waits = {}) {
    std::string track;
    int64_t cursor = fromMs;
    for (const Phase& phase : phases) {
      // A pod's record uses its node's clock, so it may end slightly after its lane does.
      const int64_t end = std::min(cursor + phase.durationMs, toMs);
      track += segment(nameOf(phase.name), std::exchange(cursor, end), end);
    }
    // The record may also end slightly before the lane does, which does not mean that evidence is missing.
    if (phases.empty() || toMs - cursor > 1000) track += segment(kUnrecorded, cursor, toMs);
    for (const ReplacementStep& step : waits)
      track += segment(kReplacement, step.startMs, step.endMs.value_or(toMs));
    lanes_ += fmt::format(
        R"(<div class="lane {0}"><span class="name">{1}</span><span class="track">{2}</span>)"
        R"(<span class="took">{3}</span><span>{4}</span></div>)"
        "\n",
        kind, escaped(name), track, toMs > fromMs ? formatMillis(toMs - fromMs) : "", escaped(verdict));
  }

  [[nodiscard]] std::string html() const {
    std::string legend;
    const auto explain = [&](std::string_view name, std::string_view meaning) {
      if (used_.contains(name))
        legend += fmt::format(R"(<div><span><i class="{0}"></i>{0}</span> <small>{1}</small></div>)", name,
                              meaning);
    };
    for (const auto& phase : diagnosis::kPhases) explain(nameOf(phase.key), phase.legend);
    for (const DrainWait& wait : kDrainWaits) explain(nameOf(wait.code), wait.legend);
    explain(kReplacement, "the budget waits for another pod");
    explain(kUnrecorded, "no record covers this time");
    const int64_t tick = tickFor(totalMs_);
    std::string ticks;
    for (int64_t index = 0; index <= totalMs_ / tick; ++index) {
      ticks += fmt::format(R"(<span style="left:{:.2f}%">{}</span>)", percent(index * tick),
                           index == 0 ? "0" : formatMillis(index * tick));
    }
    return fmt::format(R"(<div class="legend">{}</div><div class="lanes" style="--tick:{:.3f}%">)"
                       R"(<div class="lane axis"><span></span><span class="track">{}</span></div>{}</div>)",
                       legend, percent(tick), ticks, lanes_);
  }

 private:
  [[nodiscard]] double percent(int64_t millis) const {
    return 100.0 * static_cast<double>(millis) / static_cast<double>(totalMs_);
  }

  std::string segment(std::string_view phase, int64_t fromMs, int64_t toMs) {
    if (toMs <= fromMs) return "";
    used_.emplace(phase);
    return fmt::format(R"(<i class="{0}" style="left:{1:.2f}%;width:{2:.2f}%" title="{0} {3}"></i>)",
                       escaped(phase), percent(fromMs), percent(toMs - fromMs), formatMillis(toMs - fromMs));
  }

  int64_t totalMs_;
  std::string lanes_;
  std::set<std::string, std::less<>> used_;
};

std::string section(const Cause& cause, bool open) {
  std::string body =
      fmt::format("<h2>{}</h2>", escaped((cause.warns() ? "" : "Info: ") + summary(cause, open)));
  if (cause.pods) body += fmt::format(R"(<p class="aside">{}</p>)", escaped(podsOf(cause)));
  const bool shared = cause.pods && cause.pods->size() > 1;
  body += fmt::format("<p>{}{}</p>", shared ? "<b>In one pod:</b> " : "", escaped(cause.fullDetail()));
  if (cause.stack) body += fmt::format("<pre>{}</pre>", escaped(join(*cause.stack, " < ")));
  body += fmt::format("<p><b>Fix:</b> {}</p>", escaped(cause.fix));
  return fmt::format("<section class=\"{}\">{}</section>\n", cause.warns() ? "" : "free", body);
}

std::string page(const std::string& title, std::string facts, const TeardownStatus& teardown,
                 const std::string& chart) {
  // A full node can have a dozen causes that added no time. Show those below, so that the main cause stands
  // out.
  constexpr size_t kAlwaysBeside = 3;
  std::string beside;
  std::string below;
  for (const Harm& harm : teardown.harms) {
    beside += fmt::format(
        R"(<section><h2>{}: {}</h2><p class="aside">{}</p><p>{}</p><p><b>Fix:</b> {}</p></section>)",
        harm.warns() ? "Harm" : "Info", escaped(summary(harm)), escaped(podsOf(harm)), escaped(harm.detail),
        escaped(harm.fix));
  }
  for (size_t i = 0; i < teardown.causes.size(); ++i)
    (i < kAlwaysBeside || teardown.causes[i].costMs > 0 ? beside : below) +=
        section(teardown.causes[i], !teardown.complete());
  for (const NotWatched& entry : teardown.notWatched) facts += " Not watched: " + describe(entry);
  if (!below.empty())
    below =
        fmt::format("<h3>Further causes, which were not on the critical path</h3><aside>{}</aside>", below);
  const char* clean = teardown.notWatched.empty() ? R"( class="ok")" : R"( class="unsure")";
  const std::string verdict =
      fmt::format("<b{}>{}</b>", teardown.needsAttention() ? "" : clean, escaped(verdictOn(teardown)));
  return fmt::format(R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style>
<h1>{0}: {2}</h1><p class="when">It started at {3}. {4}</p>
<main><div class="chart">{5}</div><aside>{6}</aside></main>{7}</html>
)",
                     escaped(title), styleSheet(), verdict, formatSeconds(teardown.startedAt), escaped(facts),
                     chart, beside, below);
}

std::string chartOfPhases(const std::string& name, const TeardownStatus& status) {
  Chart chart(status.durationMs);
  chart.lane("whole", name, 0, status.durationMs, status.phases, "");
  int64_t from = 0;
  for (const Phase& phase : status.phases) {
    chart.lane("", nameOf(phase.name), from, from + phase.durationMs, {phase}, "");
    from += phase.durationMs;
  }
  return chart.html();
}

}  // namespace

std::string toHtml(const Restart& restart) {
  const auto& [spec, status] = restart;
  return page(headline(restart), fmt::format("Node: {}. Trigger: {}.", spec.node.name, status.trigger),
              status, chartOfPhases(spec.container, status));
}

std::string toHtml(const PodReport& report) {
  const PodTeardown::Status& status = report.record.status;
  const std::string facts =
      fmt::format("Node: {}. Evidence: {}. Processes: {}. {} {}", report.record.spec.node.name,
                  nameOf(status.evidence), processesAndForce(report.record), status.annotationError,
                  report.note) +
      (status.traffic ? " Traffic: " + describeTraffic(*status.traffic) : "");
  return page(headline(report.record), facts, status, chartOfPhases(report.record.spec.pod.key(), status));
}

std::string toHtml(const NodeReport& report) {
  const NodeTeardown::Status& status = report.record.status;
  Chart chart(status.durationMs);
  chart.lane("whole", report.record.spec.node.name, 0, status.durationMs, status.phases, "");
  std::set<std::string> budgetsShown;
  for (const DrainedPod* pod : inDisplayOrder(status)) {
    const auto record = report.pods.find(pod->pod.uid);
    const TeardownStatus own = record == report.pods.end()
                                   ? TeardownStatus()
                                   : static_cast<const TeardownStatus&>(record->second.status);
    std::string verdict = !own.needsAttention() || pod->heldBy ? verdictOn(*pod, status) : verdictOn(own);
    const int64_t end = pod->endMs.value_or(status.durationMs);
    const int64_t start = pod->startMs.value_or(end);
    const int64_t held = pod->heldBy ? std::min(pod->heldMs.value_or(start), start) : start;
    std::vector<Phase> phases = own.phases;
    if (held < start)
      phases.insert(phases.begin(), {Extensible<PhaseName>(nameOf(*pod->heldBy)), start - held});
    const auto waits = replacementsBehind(*pod, status);
    chart.lane(pod->critical ? "critical" : "", pod->pod.key(), held, end, phases,
               trimmed(verdict + progressOf(*pod)), waits);
    if (waits.empty() || !budgetsShown.insert(waits.front().budget).second) continue;
    for (const ReplacementStep& step : waits) {
      const int64_t until = step.endMs.value_or(end);
      chart.lane("", "waits for", step.startMs, until,
                 {{Extensible<PhaseName>(kReplacement), until - step.startMs}}, summary(step));
    }
  }
  for (const RemovalStep& step : status.steps) {
    chart.lane("", "after the drain", step.startMs, step.endMs,
               {{Extensible<PhaseName>(nameOf(step.code)), step.endMs - step.startMs}}, nameOf(step.code));
  }
  std::string facts = "The chart shows " + counted(status.pods.size(), "pod") + ", last removed first.";
  if (std::ranges::any_of(status.pods, &DrainedPod::critical))
    facts += " \u25b6 marks the critical path: the pods that determined the duration.";
  if (!status.drainer.empty()) facts += fmt::format(" The drainer is {}.", status.drainer);
  if (!status.cleaned.empty()) facts += fmt::format(" Cleanup deleted {}.", firstFewOf(status.cleaned));
  if (!report.note.empty()) facts += " " + report.note;
  return page(headline(report.record), facts, status, chart.html());
}

// Each rollout has its own time axis, because its bars would be too small on an axis of a day.
std::string toHtml(const WorkloadReport& report) {
  std::string charts;
  for (const std::span<const PodTeardown> rollout : diagnosis::rolloutsOf(report.records)) {
    const WallTime began = rollout.front().status.startedAt;
    Chart chart(lengthOf(rollout));
    for (const auto& [meta, spec, status] : rollout) {
      const int64_t from = toMillis(status.startedAt - began);
      chart.lane("", spec.pod.key(), from, from + status.durationMs, status.phases,
                 status.needsAttention() ? verdictOn(status) : "");
    }
    charts.insert(0, fmt::format("<h3>{} from {}</h3>{}", counted(rollout.size(), "teardown"),
                                 formatSeconds(began), chart.html()));
  }
  const diagnosis::WorkloadSummary& summary = report.revisions.front();
  const std::string facts = join({join(describeRevisions(report), " "), describeDurations(summary),
                                  summary.preStopSleep.detail, summary.gracePeriod.detail, report.note},
                                 " ");
  TeardownStatus findings = summary.findings;
  diagnosis::addFindingsOf(report.restarts, findings);
  if (summary.teardowns == 0) findings.startedAt = report.restarts.back().status.firstAt;
  return page(headline(report), facts, findings, charts);
}

}  // namespace ebb::printers
