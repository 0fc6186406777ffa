#include "cli/risk_report.h"

#include <algorithm>

namespace ebb::cli {
namespace {

using diagnosis::Risk;
using diagnosis::RiskSource;
using diagnosis::WorkloadRisks;

Span cellOf(const WorkloadRisks& workload, RiskSource source, Span otherwise) {
  std::vector<std::string> codes;
  bool warns = false;
  for (const Risk& risk : workload.risks) {
    if (risk.source != source) continue;
    codes.push_back(risk.warns() ? risk.code : "(" + risk.code + ")");
    warns |= risk.warns();
  }
  return codes.empty() ? std::move(otherwise) : Span(join(codes, ","), warns ? Style::Red : Style::Yellow);
}

}  // namespace

void renderRisks(const std::string& ns, const Workload& workload, const std::vector<Risk>& risks,
                 Page& page) {
  if (risks.empty()) return;
  page.line();
  page.line({{fmt::format("{}/{} in {}", lowercase(workload.kind), workload.name, ns), Style::Bold}});
  for (const Risk& risk : risks) {
    page.labelled(risk.warns() ? "risk" : "info", fmt::format("{}: {}", risk.code, risk.detail));
    page.labelled("fix", risk.fix);
  }
}

void render(const std::vector<WorkloadRisks>& workloads, const std::vector<std::string>& unknowns,
            Page& page) {
  const auto atRisk = static_cast<size_t>(std::ranges::count_if(workloads, &WorkloadRisks::warns));
  page.line({{fmt::format("A risk is known for {} of {}.", atRisk, counted(workloads.size(), "workload")),
              atRisk > 0 ? Style::Red : Style::Bold}});
  std::vector<Row> rows{{"NAMESPACE", "WORKLOAD", "PODS", "SPEC", "KERNEL", "HISTORY"}};
  for (const WorkloadRisks& each : workloads) {
    rows.push_back(
        {each.ns, lowercase(each.workload.kind) + "/" + each.workload.name, std::to_string(each.pods),
         cellOf(each, RiskSource::Spec, "ok"),
         cellOf(each, RiskSource::Kernel, each.sampled ? Span("ok") : Span("not checked", Style::Dim)),
         cellOf(each, RiskSource::History,
                each.stops > 0 ? Span(counted(static_cast<size_t>(each.stops), "stop"))
                               : Span("no stop seen", Style::Dim))});
  }
  page.line();
  if (!workloads.empty()) page.table(rows);
  for (const WorkloadRisks& each : workloads) renderRisks(each.ns, each.workload, each.risks, page);
  if (!unknowns.empty()) page.line();
  for (const std::string& unknown : unknowns)
    page.labelled(&unknown == unknowns.data() ? "unknown" : "", unknown);
}

}  // namespace ebb::cli
