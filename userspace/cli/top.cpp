// Implements `ebb top`, which ranks workloads by the time that their teardowns waste.
#include "base/encode.h"
#include "cli/commands.h"
#include "cli/histories.h"
#include "diagnosis/forecast/ranking.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/restarts.h"
#include "diagnosis/workload/totals.h"

namespace ebb::cli {
namespace {

struct TopOptions {
  std::string selector;
  Duration since = 24h;
  std::string format;
};

// The records answer if the histories show nothing: without a controller, or after a namespace has gone.
Result<> rankFromRecords(const kube::Client& client, const Subject& subject, Duration since,
                         std::vector<diagnosis::Rank>& ranks) {
  std::map<std::tuple<std::string, std::string, std::string>, StopTotals> all;
  EBB_TRY(eachPodRecord(client, subject, since, [&](const PodTeardown& record) {
    const Workload owner = historyOwnerOf(record);
    if (record.status.complete())
      diagnosis::addStops(all[{record.spec.pod.ns, owner.kind, owner.name}], diagnosis::totalsOf(record));
  }));
  for (const auto& [key, totals] : all)
    ranks.push_back(diagnosis::rankOf(get<0>(key), {get<1>(key), get<2>(key)}, totals));
  return {};
}

Result<> rankWorkloads(const kube::Client& client, const Subject& subject, Duration since,
                       std::vector<diagnosis::Rank>& ranks) {
  const size_t before = ranks.size();
  EBB_TRY(eachHistoryOfPods(client, subject, [&](WorkloadHistory history) {
    std::erase_if(history.status.stops, [](const ListedStop& stop) { return !stop.status.complete(); });
    const StopTotals totals = diagnosis::totalsSince(history, periodStart(client, since));
    const int64_t restarts = diagnosis::restartCountSince(history, periodStart(client, since));
    if (totals.stops + restarts > 0)
      ranks.emplace_back(diagnosis::rankOf(history.meta.ns, history.spec.workload, totals)).restarts =
          restarts;
  }));
  if (ranks.size() > before) return {};
  if (client.getPath(fmt::format("/apis/{}", kApiVersion)).failedWith(Fault::UnknownKind))
    return fail(Fault::UnknownKind,
                "ebbtrace is not installed; install the chart, or `kubectl apply -f deploy/crds/`");
  const Result<> read = rankFromRecords(client, subject, since, ranks);
  return read.failedWith(Fault::Forbidden) ? Result<>() : read;
}

std::string describeTotals(const std::vector<diagnosis::Rank>& ranks, Duration since) {
  if (ranks.empty()) return fmt::format("No teardown has finished in the last {}.", formatDuration(since));
  const auto sum = [&](int64_t diagnosis::Rank::*member) {
    int64_t total = 0;
    for (const diagnosis::Rank& rank : ranks) total += rank.*member;
    return total;
  };
  return fmt::format(
      "Total for the last {}: {}, {} wasted, {} with a harm, and {}. {} of {} had no problem.",
      formatDuration(since), counted(static_cast<size_t>(sum(&diagnosis::Rank::teardowns)), "teardown"),
      formatMillis(sum(&diagnosis::Rank::wastedMs)), sum(&diagnosis::Rank::harmed),
      counted(static_cast<size_t>(sum(&diagnosis::Rank::restarts)), "restart"),
      std::ranges::count(ranks, false, &diagnosis::Rank::hasProblem), counted(ranks.size(), "workload"));
}

Result<int> top(Session& session, const TopOptions& options) {
  const kube::Client client = EBB_TRY(session.client());
  std::vector<diagnosis::Rank> ranks;
  EBB_TRY(session.inReadableNamespaces([&](const std::string& ns) {
    const auto kind = options.selector.empty() ? Subject::Kind::Everything : Subject::Kind::Selector;
    return rankWorkloads(client, {.kind = kind, .name = options.selector, .ns = ns}, options.since, ranks);
  }));
  const std::string totals = describeTotals(ranks, options.since);
  std::erase_if(ranks, std::not_fn(&diagnosis::Rank::hasProblem));
  diagnosis::sortWorstFirst(ranks);

  std::vector<Row> rows{
      {"NAMESPACE", "WORKLOAD", "TEARDOWNS", "WASTED", "P50", "P99", "USUAL CAUSE", "HARMS", "RESTARTS"}};
  for (const diagnosis::Rank& rank : ranks) {
    rows.push_back({rank.ns, lowercase(rank.workload.kind) + "/" + rank.workload.name,
                    std::to_string(rank.teardowns), formatMillis(rank.wastedMs), formatMillis(rank.p50Ms),
                    formatMillis(rank.p99Ms),
                    rank.usualCause ? Span(nameOf(*rank.usualCause), Style::Red) : Span("-"),
                    rank.usualHarm ? Span(fmt::format("{} in {}", nameOf(*rank.usualHarm),
                                                      counted(static_cast<size_t>(rank.harmed), "teardown")),
                                          Style::Red)
                                   : Span("-"),
                    rank.restarts > 0 ? Span(std::to_string(rank.restarts), Style::Red) : Span("-")});
  }
  printAs(options.format, json::encode(ranks), [&](Page& page) {
    if (!ranks.empty()) {
      page.table(rows);
      page.line();
    }
    page.line({totals});
  });
  return 0;
}

}  // namespace

Command topCommand(Flags& program) {
  auto options = std::make_shared<TopOptions>();
  Flags flags = program.command(
      "top", "Rank workloads by the teardown time that they waste, in every namespace unless -n names one");
  flags.option("-l,--selector", options->selector, "Only the workloads of the pods that have these labels");
  flags.option("--since", options->since, "How far back to look");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return top(session, *options); }};
}

}  // namespace ebb::cli
