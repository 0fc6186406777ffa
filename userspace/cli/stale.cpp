#include "cli/commands.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/stale_report.h"

namespace ebb::cli {
namespace {

void renderScan(Page& page, const cleanup::ScanResult& scan) {
  if (scan.findings.empty()) {
    page.line({scan.gaps.empty() ? "Nothing is stale." : "Nothing is stale in what could be read."});
    return;
  }
  renderFindings(page, scan.findings);
  const auto deletions =
      std::ranges::count(scan.findings, cleanup::Action::Delete, &cleanup::Finding::action);
  page.line();
  page.line({fmt::format("Found {} stale; `ebb clean` would delete {}.", scan.findings.size(), deletions)});
  if (scan.brake) page.line({{fmt::format("The brake is on: {}.", *scan.brake), Style::Red}});
}

Result<int> listStale(Session& session, const ScanOptions& options) {
  const cleanup::ScanResult scan = EBB_TRY(scanCluster(session, options, cleanup::Scope::Everything));
  printAs(options.format, toData(scan.findings), [&](Page& page) { renderScan(page, scan); });
  int status = 0;
  for (const Error& gap : scan.gaps) status = exitStatus("ebb", gap);
  return status;
}

}  // namespace

Command staleCommand(Flags& program) {
  const auto options = std::make_shared<ScanOptions>();
  Flags flags = program.command("stale", "List the objects that refer to a deleted Node");
  options->declare(flags);
  return {flags, [options](Session& session) { return listStale(session, *options); }};
}

}  // namespace ebb::cli
