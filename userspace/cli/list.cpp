// Implements `ebb list`, which lists past teardowns, newest first.
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/history.h"
#include "cli/suggestions.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

struct ListOptions {
  SubjectFlags subject;
  Duration since{};
  std::string format;
};

struct ListEntry {
  WallTime startedAt;
  Row row;
  Json object;
};

ListEntry entryFor(const auto& record, const std::string& ns, const std::string& subject,
                   const char* shortKind) {
  const TeardownStatus& status = record.status;
  return {status.startedAt,
          {formatSeconds(status.startedAt), ns, subject,
           formatMillis(status.durationMs) + (status.complete() ? "" : " so far"),
           Span(printers::verdictOn(status), printers::styleOf(status)),
           fmt::format("{}/{}", shortKind, record.meta.name)},
          kube::toObject(record)};
}

Result<int> list(Session& session, const ListOptions& options) {
  const Subject subject = options.subject.given() ? EBB_TRY(session.subject(options.subject))
                                                  : Subject{.ns = session.explicitNamespace()};
  const kube::Client client = EBB_TRY(session.client());
  std::vector<ListEntry> entries;
  for (const PodTeardown& record : EBB_TRY(podHistory(client, subject, options.since)))
    entries.push_back(entryFor(record, record.spec.pod.ns, "pod/" + record.spec.pod.name, "ptd"));
  for (const NodeTeardown& record : EBB_TRY(nodeHistory(client, subject, options.since)))
    entries.push_back(entryFor(record, "-", "node/" + record.spec.node.name, "ntd"));
  std::ranges::stable_sort(entries, std::greater{}, &ListEntry::startedAt);

  Json all = Json::array();
  std::vector<Row> rows{{"BEGAN", "NAMESPACE", "SUBJECT", "TOOK", "RESULT", "RECORD"}};
  for (ListEntry& entry : entries) {
    all.push_back(std::move(entry.object));
    rows.push_back(std::move(entry.row));
  }
  printAs(options.format, all, [&](Page& page) {
    if (!entries.empty()) return page.table(rows);
    page.line(
        {fmt::format("No teardown of {} was found.{}", subject.text(), suggestionFor(client, subject))});
  });
  return 0;
}

}  // namespace

Command listCommand(Flags& program) {
  auto options = std::make_shared<ListOptions>();
  Flags flags =
      program.command("list", "List past teardowns, newest first; without a subject, in every namespace");
  options->subject.declare(flags);
  flags.option("--since", options->since, "How far back to look; by default, as far as records are kept");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return list(session, *options); }};
}

}  // namespace ebb::cli
