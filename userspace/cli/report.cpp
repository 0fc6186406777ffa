// Implements `ebb report`, which sums up a window of time on one page.
#include "base/encode.h"
#include "base/local_time.h"
#include "cli/commands.h"
#include "cli/histories.h"
#include "cli/restarts.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/restarts.h"
#include "printers/window_report.h"

namespace ebb::cli {
namespace {

struct ReportOptions {
  std::string since = "24h";
  std::string until = "now";
  std::string format;
};

// Holds the records of one workload until its history has been read.
struct StoredRecords {
  WorkloadHistory history;
  std::vector<PodTeardown> stops;
  std::vector<ContainerRestart> restarts;
};

// The records have exact times, and outlast a namespace. The histories have what has expired.
Result<diagnosis::Report> readReport(const kube::Client& client, const std::string& ns, WallTime from,
                                     WallTime until) {
  diagnosis::ReportBuilder builder(from, until, ns);
  const Subject scope{.ns = ns};
  std::map<std::string, StoredRecords> records;
  const auto recordsOf = [&](const auto& record) -> StoredRecords& {
    StoredRecords& own = records[historyKeyOf(record)];
    own.history = {.meta = {.ns = record.spec.pod.ns}, .spec = {historyOwnerOf(record)}};
    return own;
  };
  const Result<> read = eachPodRecord(client, scope, 0s, [&](PodTeardown record) {
    builder.noteRecord(record);
    recordsOf(record).stops.push_back(std::move(record));
  });
  if (!read && !read.failedWith(Fault::Forbidden)) return read.error();
  if (read) {
    for (ContainerRestart& record : EBB_TRY(restartRecordsOf(client, scope, 0s)))
      recordsOf(record).restarts.push_back(std::move(record));
    for (const NodeTeardown& record : EBB_TRY(nodeRecordsOf(client, {}, 0s))) builder.add(record);
  }
  const auto add = [&](WorkloadHistory history, const StoredRecords& own) {
    diagnosis::joinRecords(history, own.stops);
    if (!own.restarts.empty()) diagnosis::joinRestarts(history.status, own.restarts);
    builder.add(history);
  };
  EBB_TRY(eachHistory(client, scope, [&](WorkloadHistory history) {
    const std::string key = history.meta.key();
    add(std::move(history), records[key]);
    records.erase(key);
  }));
  for (const auto& [key, own] : records) add(own.history, own);
  diagnosis::Report report = std::move(builder).finish();
  if (!read)
    report.incomplete.emplace_back(
        "You may not read the records, so the drains are missing. The role ebb-viewer can read them.");
  return report;
}

Result<int> report(Session& session, const ReportOptions& options) {
  // A mistake should not wait for the cluster.
  for (const std::string& typed : {options.since, options.until})
    EBB_TRY(parseTypedTime(typed, systemClock().wall()));
  const kube::Client client = EBB_TRY(session.client());
  // The reply also sets the clock.
  if (client.getPath(fmt::format("/apis/{}", kApiVersion)).failedWith(Fault::UnknownKind))
    return fail(Fault::UnknownKind,
                "ebbtrace is not installed, so nothing was recorded; `ebb check -A` works without it");
  const WallTime now = client.clock().wall();
  const WallTime from = EBB_TRY(parseTypedTime(options.since, now));
  const WallTime until = EBB_TRY(parseTypedTime(options.until, now));
  if (from >= std::min(until, now))
    return fail(Fault::Invalid,
                "the window from {} to {} is empty or in the future; --since must be before --until",
                formatLocal(from), formatLocal(until));

  diagnosis::Report report;
  EBB_TRY(session.inReadableNamespaces([&](const std::string& ns) -> Result<> {
    report = EBB_TRY(readReport(client, ns, from, until));
    return {};
  }));
  if (until > now) report.incomplete.emplace_back("The window has not ended yet.");
  if (options.format == "json" || options.format == "yaml") {
    Json data = json::encode(report);
    data["zone"] = formatLocal(from, "%Z (%z)");
    printData(data, options.format);
  } else {
    print(options.format == "html" ? printers::toHtml(report) : printers::toMarkdown(report));
  }
  return 0;
}

}  // namespace

Command reportCommand(Flags& program) {
  auto options = std::make_shared<ReportOptions>();
  Flags flags = program.command(
      "report", "Sum up the drains, rollouts and restarts of a window of time, with the best fixes");
  flags.option("--since", options->since,
               "The start: a duration such as 8h, or a time such as \"yesterday 22:00\"");
  flags.option("--until", options->until, "The end, in the same forms");
  declareOutput(flags, options->format, {"markdown", "html"});
  return {flags, [options](Session& session) { return report(session, *options); }};
}

}  // namespace ebb::cli
