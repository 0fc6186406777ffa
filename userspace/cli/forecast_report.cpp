#include "cli/forecast_report.h"

#include <algorithm>
#include <set>

#include "cli/risk_report.h"
#include "diagnosis/forecast/pod_forecast.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

using diagnosis::Forecast;
using diagnosis::ForecastResult;
using diagnosis::PodForecast;

std::string boundsOf(int64_t lowerMs, std::optional<int64_t> upperMs) {
  return upperMs ? fmt::format("{} to {}", formatMillis(lowerMs), formatMillis(*upperMs))
                 : formatMillis(lowerMs) + " or more";
}

Span wordsFor(ForecastResult prospect) {
  if (prospect == ForecastResult::Blocks) return {"will block", Style::Red};
  if (prospect == ForecastResult::Killed) return {"will be killed", Style::Red};
  return prospect == ForecastResult::MayBeKilled ? Span("may be killed", Style::Yellow) : Span("will stop");
}

Span outlookOf(const Forecast& forecast, Duration deadline) {
  if (!forecast.upperMs) return {"the drain may never finish", Style::Red};
  if (forecast.blocked() || forecast.exceedsLimit)
    return {fmt::format("{}, and {}", forecast.blocked() ? "it will block" : "it may take too long",
                        forecast.limit),
            Style::Red};
  if (deadline == 0s) return "";
  return fits(forecast, deadline) ? Span("it fits in " + formatDuration(deadline), Style::Green)
                                  : Span("it may not fit in " + formatDuration(deadline), Style::Red);
}

bool hasRisk(const PodForecast& pod) { return !pod.risks.empty() && pod.risks.front().warns(); }

void renderRisksOnce(std::span<const Forecast> forecasts, Page& page) {
  std::set<std::string> shown;
  for (const Forecast& forecast : forecasts) {
    for (const PodForecast& pod : forecast.pods) {
      if (hasRisk(pod) && shown.insert(historyKeyOf(pod.pod.ns, pod.workload)).second)
        renderRisks(pod.pod.ns, pod.workload, pod.risks, page);
    }
  }
}

Span outlookInTable(const Forecast& forecast, Duration deadline) {
  Span outlook = outlookOf(forecast, deadline);
  if (outlook.text.empty()) outlook = "no pod is known to block it";
  for (const ForecastResult prospect : {ForecastResult::MayBeKilled, ForecastResult::Killed}) {
    const auto pods =
        static_cast<size_t>(std::ranges::count(forecast.pods, prospect, &PodForecast::prospect));
    if (pods > 0)
      outlook = {fmt::format("{}; {} {}", outlook.text, counted(pods, "pod"), wordsFor(prospect).text),
                 fits(forecast, deadline) ? wordsFor(prospect).style : Style::Red};
  }
  if (const auto pods = static_cast<size_t>(std::ranges::count_if(forecast.pods, hasRisk)); pods > 0)
    outlook.text += fmt::format("; {} with a risk", counted(pods, "pod"));
  return outlook;
}

// A pod whose upper bound is past the deadline is shown even if it has no known problem.
bool isWorthShowing(const PodForecast& pod, const Forecast& forecast, Duration deadline) {
  return pod.code || (deadline > 0s && forecast.upperMs && pod.upperMs > toMillis(deadline));
}

std::string reasonOf(const PodForecast& pod) {
  return pod.code ? fmt::format("{}: {}", nameOf(*pod.code), pod.reason) : "may use all of its grace period";
}

}  // namespace

bool fits(const Forecast& forecast, Duration deadline) {
  return !forecast.blocked() && !forecast.exceedsLimit && forecast.upperMs &&
         (deadline == 0s || *forecast.upperMs <= toMillis(deadline));
}

void render(const Forecast& forecast, Duration deadline, Page& page) {
  const Span verdict = outlookOf(forecast, deadline);
  page.line(
      {{fmt::format(
            "node/{} would drain in {}{}{}", forecast.node, boundsOf(forecast.lowerMs, forecast.upperMs),
            forecast.drainer.empty() ? "" : " under " + forecast.drainer, verdict.text.empty() ? "" : ": "),
        Style::Bold},
       verdict});
  std::vector<Row> rows;
  for (const PodForecast& pod : forecast.pods) {
    const bool delays = isWorthShowing(pod, forecast, deadline);
    if (!delays && !hasRisk(pod)) continue;
    const bool onlyRisk = hasRisk(pod) && pod.prospect == ForecastResult::Stops;
    rows.push_back({pod.pod.key(), onlyRisk ? Span("is at risk", Style::Yellow) : wordsFor(pod.prospect),
                    boundsOf(pod.lowerMs, pod.upperMs), delays ? reasonOf(pod) : pod.risks.front().code});
  }
  const size_t plain = forecast.pods.size() - rows.size();
  page.line();
  page.table(rows, "  ");
  if (plain > 0)
    page.line(
        {fmt::format("  No problem is known for {}.", counted(plain, rows.empty() ? "pod" : "other pod"))});
  if (forecast.pods.empty()) page.line({"  The node has no pod that a drain would evict."});
  renderRisksOnce({&forecast, 1}, page);
  if (!forecast.unknowns.empty()) page.line();
  for (const std::string& unknown : forecast.unknowns)
    page.labelled(&unknown == &forecast.unknowns.front() ? "unknown" : "", unknown);
}

std::vector<PoolRisk> risksIn(const std::vector<Forecast>& forecasts, Duration deadline) {
  std::vector<PoolRisk> risks;
  std::map<std::string, size_t> places;
  for (const Forecast& forecast : forecasts) {
    for (const PodForecast& pod : forecast.pods) {
      if (!isWorthShowing(pod, forecast, deadline)) continue;
      const std::string key =
          join({pod.pod.ns, pod.workload.kind, pod.workload.name, std::string(nameOf(pod.prospect))}, "/");
      const auto [place, added] = places.try_emplace(key, risks.size());
      std::vector<std::string>& nodes =
          (added ? risks.emplace_back(PoolRisk{pod}) : risks[place->second]).nodes;
      if (nodes.empty() || nodes.back() != forecast.node) nodes.push_back(forecast.node);
    }
  }
  std::ranges::stable_sort(risks, std::greater{},
                           [](const PoolRisk& risk) { return diagnosis::severityOf(risk.first.prospect); });
  return risks;
}

void render(const std::vector<Forecast>& forecasts, Duration deadline, Page& page) {
  std::vector<Row> rows{{"NODE", "DRAINER", "PODS", "TIME", "FORECAST"}};
  std::map<std::string, std::vector<std::string>> nodesByUnknown;
  for (const Forecast& forecast : forecasts) {
    rows.push_back({forecast.node, forecast.drainer.empty() ? "-" : forecast.drainer,
                    std::to_string(forecast.pods.size()), boundsOf(forecast.lowerMs, forecast.upperMs),
                    outlookInTable(forecast, deadline)});
    for (const std::string& unknown : forecast.unknowns) nodesByUnknown[unknown].push_back(forecast.node);
  }
  page.table(rows);
  for (const auto& [pod, nodes] : risksIn(forecasts, deadline)) {
    page.line();
    page.labelled(pod.prospect == ForecastResult::Blocks ? "blocks" : "pods",
                  fmt::format("{}/{} in {} {}, on {}", lowercase(pod.workload.kind), pod.workload.name,
                              pod.pod.ns, wordsFor(pod.prospect).text, printers::firstFewOf(nodes)));
    page.labelled("", reasonOf(pod));
  }
  renderRisksOnce(forecasts, page);
  if (!nodesByUnknown.empty()) page.line();
  for (const auto& [unknown, nodes] : nodesByUnknown) {
    page.labelled(unknown == nodesByUnknown.begin()->first ? "unknown" : "",
                  nodes.size() == forecasts.size()
                      ? unknown
                      : fmt::format("{}: {}", printers::firstFewOf(nodes), unknown));
  }
}

}  // namespace ebb::cli
