// Implements `ebb top`, which ranks workloads by the time that their teardowns waste.
#include "base/encode.h"
#include "cli/commands.h"
#include "diagnosis/forecast/ranking.h"
#include "kube/records.h"

namespace ebb::cli {
namespace {

struct TopOptions {
  Duration since = 24h;
  std::string format;
};

Result<int> top(Session& session, const TopOptions& options) {
  const kube::Client client = EBB_TRY(session.client());
  auto records = EBB_TRY(client.list(kube::kPodTeardowns));
  const std::string& ns = session.explicitNamespace();
  std::erase_if(records, [&](const PodTeardown& record) { return !ns.empty() && record.spec.pod.ns != ns; });
  const auto ranks = diagnosis::rankWorkloads(records, after(client.clock().wall(), -options.since));

  std::vector<Row> rows{
      {"NAMESPACE", "WORKLOAD", "TEARDOWNS", "WASTED", "P50", "P99", "USUAL CAUSE", "HARMS"}};
  for (const diagnosis::Rank& rank : ranks) {
    rows.push_back({rank.ns, lowercase(rank.workload.kind) + "/" + rank.workload.name,
                    std::to_string(rank.teardowns), formatMillis(rank.wastedMs), formatMillis(rank.p50Ms),
                    formatMillis(rank.p99Ms),
                    rank.usualCause ? Span(nameOf(*rank.usualCause), Style::Red) : Span("-"),
                    rank.usualHarm ? Span(fmt::format("{} in {}", nameOf(*rank.usualHarm),
                                                      counted(static_cast<size_t>(rank.harmed), "teardown")),
                                          Style::Red)
                                   : Span("-")});
  }
  if (ranks.empty())
    rows = {{fmt::format("No teardown has finished in the last {}.", formatDuration(options.since))}};
  printAs(options.format, json::encode(ranks), [&](Page& page) { page.table(rows); });
  return 0;
}

}  // namespace

Command topCommand(Flags& program) {
  auto options = std::make_shared<TopOptions>();
  Flags flags = program.command(
      "top", "Rank workloads by the teardown time that they waste, in every namespace unless -n names one");
  flags.option("--since", options->since, "How far back to look");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return top(session, *options); }};
}

}  // namespace ebb::cli
