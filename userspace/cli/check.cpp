// Implements `ebb check`, which forecasts the drain of a node.
#include <algorithm>

#include "base/encode.h"
#include "cli/budgets.h"
#include "cli/commands.h"
#include "cli/lookup.h"
#include "diagnosis/forecast/forecast.h"

namespace ebb::cli {
namespace {

using diagnosis::Forecast;
using diagnosis::ForecastResult;

struct CheckOptions {
  std::vector<std::string> subject;
  std::string format;
  Duration deadline{};
};

// A pod without a controller has no workload, so it is matched by name.
bool sameWorkload(const PodTeardown& record, const Pod& pod) {
  return record.spec.pod.ns == pod.meta.ns && record.spec.workload == pod.workload &&
         (pod.workload || record.spec.pod.name == pod.meta.name);
}

Result<Forecast> forecastFor(const kube::Client& client, const std::string& name) {
  const auto node = EBB_TRY(getIfThere(client, kube::kNodes, name));
  if (!node) return fail(Fault::NotFound, "there is no node {}; see `kubectl get nodes`", name);
  auto pods = EBB_TRY(client.list(kube::kPods, {.fields = kube::fieldIs("spec.nodeName", name)}));
  std::erase_if(pods, [](const Pod& pod) { return !pod.evictable(); });
  auto blocked = EBB_TRY(blockedByBudgets(client, pods, /*inTurn=*/true));
  const auto records = EBB_TRY(podTeardowns(client, ""));
  const auto tracer = EBB_TRY(getIfThere(client, kube::kNodeTracers, name));

  std::vector<diagnosis::Candidate> candidates;
  for (Pod& pod : pods) {
    diagnosis::Candidate& candidate = candidates.emplace_back(diagnosis::Candidate{std::move(pod)});
    if (const auto block = blocked.extract(candidate.pod.meta.uid)) candidate.blocked = block.mapped();
    std::ranges::copy_if(records, std::back_inserter(candidate.history),
                         [&](const PodTeardown& record) { return sameWorkload(record, candidate.pod); });
  }
  return diagnosis::forecastDrain(name, candidates,
                                  isAlive(tracer, client.clock().wall()) ? &*tracer : nullptr, node->silent);
}

std::string boundsOf(int64_t lowerMs, std::optional<int64_t> upperMs) {
  return upperMs ? fmt::format("{} to {}", formatMillis(lowerMs), formatMillis(*upperMs))
                 : formatMillis(lowerMs) + " or more";
}

Span wordsFor(ForecastResult prospect) {
  if (prospect == ForecastResult::Blocks) return {"will block", Style::Red};
  if (prospect == ForecastResult::Killed) return {"will be killed", Style::Red};
  return prospect == ForecastResult::MayBeKilled ? Span("may be killed", Style::Yellow) : Span("will stop");
}

void render(const Forecast& forecast, Duration deadline, bool fits, Page& page) {
  std::string verdict = forecast.upperMs ? "" : "the drain may never finish";
  if (deadline > 0s && forecast.upperMs)
    verdict = fmt::format("it {} {}", fits ? "fits in" : "may not fit in", formatDuration(deadline));
  page.line({{fmt::format("node/{} would drain in {}{}", forecast.node,
                          boundsOf(forecast.lowerMs, forecast.upperMs), verdict.empty() ? "" : ": "),
              Style::Bold},
             {verdict, fits ? Style::Green : Style::Red}});
  std::vector<Row> rows;
  size_t plain = 0;
  for (const diagnosis::PodForecast& pod : forecast.pods) {
    // Show a pod whose upper bound is past the deadline, even if it has no known problem.
    const bool setsBound = !fits && forecast.upperMs && pod.upperMs > toMillis(deadline);
    if (!pod.code && !setsBound) {
      ++plain;
      continue;
    }
    rows.push_back({pod.pod.key(), wordsFor(pod.prospect), boundsOf(pod.lowerMs, pod.upperMs),
                    pod.code ? fmt::format("{}: {}", nameOf(*pod.code), pod.reason)
                             : "may use all of its grace period"});
  }
  page.line();
  page.table(rows, "  ");
  if (plain > 0)
    page.line(
        {fmt::format("  No problem is known for {}.", counted(plain, rows.empty() ? "pod" : "other pod"))});
  if (forecast.pods.empty()) page.line({"  The node has no pod that a drain would evict."});
  if (!forecast.unknowns.empty()) page.line();
  for (const std::string& unknown : forecast.unknowns)
    page.labelled(&unknown == &forecast.unknowns.front() ? "unknown" : "", unknown);
}

Result<int> check(Session& session, const CheckOptions& options) {
  const Subject subject = EBB_TRY(parseSubject(options.subject));
  if (subject.kind != Subject::Kind::Node)
    return fail(Fault::Invalid, "`ebb check` works only on a node; write node/NAME");
  const Forecast forecast = EBB_TRY(forecastFor(EBB_TRY(session.client()), subject.name));
  const bool fits =
      forecast.upperMs && (options.deadline == 0s || *forecast.upperMs <= toMillis(options.deadline));
  Json data = json::encode(forecast);
  data["fits"] = fits;
  printAs(options.format, data, [&](Page& page) { render(forecast, options.deadline, fits, page); });
  return fits ? 0 : 1;
}

}  // namespace

Command checkCommand(Flags& program) {
  auto options = std::make_shared<CheckOptions>();
  Flags flags =
      program.command("check", "Forecast a drain. Exit 0 if it fits the deadline, 1 if not, 2 on error");
  flags.option("subject", options->subject, "node/NAME");
  flags.option("--deadline", options->deadline, "How long the drain may take; by default there is no limit");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return check(session, *options); }, 2};
}

}  // namespace ebb::cli
