#include "cli/stale_report.h"

#include <nlohmann/json.hpp>

namespace ebb::cli {

using cleanup::Action;
using cleanup::Finding;

void ScanOptions::declare(Flags& command) {
  command.option("--cleanup-rules", rules, "A YAML file of rules for more kinds");
  declareOutput(command, format);
}

Result<cleanup::ScanResult> scanCluster(Session& session, const ScanOptions& options, cleanup::Scope scope) {
  const std::vector<cleanup::Rule> rules = EBB_TRY(cleanup::loadRules(options.rules));
  const kube::Client client = EBB_TRY(session.client());
  cleanup::ScanResult scan = EBB_TRY(cleanup::scan(client, rules, scope));
  if (const std::string& ns = session.explicitNamespace(); !ns.empty())
    std::erase_if(scan.findings, [&](const Finding& finding) { return finding.meta.ns != ns; });
  for (const std::string& note : scan.skipped) writeError(fmt::format("ebb: skipped {}\n", printable(note)));
  return scan;
}

Json toData(const std::vector<Finding>& findings) {
  Json data = Json::array();
  for (const Finding& finding : findings) {
    data.push_back({{"kind", finding.resource.kind},
                    {"namespace", finding.meta.ns},
                    {"name", finding.meta.name},
                    {"node", finding.node},
                    {"action", nameOf(finding.action)},
                    {"reason", finding.reason()}});
  }
  return data;
}

void renderFindings(Page& page, const std::vector<Finding>& findings) {
  std::vector<Row> rows(1);
  for (const char* heading : {"KIND", "NAME", "NODE", "ACTION", "NOTE"})
    rows[0].emplace_back(heading, Style::Bold);
  // Findings with the same reason share one note, because there can be hundreds of them.
  std::map<std::string, size_t> numbers;
  std::vector<const Finding*> notes;
  for (const Finding& finding : findings) {
    const auto [number, added] = numbers.try_emplace(finding.reason(), notes.size() + 1);
    if (added) notes.push_back(&finding);
    rows.push_back({finding.resource.kind,
                    finding.meta.key(),
                    finding.node,
                    {std::string(nameOf(finding.action)),
                     finding.action == Action::Delete ? Style::Yellow : Style::Plain},
                    {fmt::format("[{}]", number->second), Style::Dim}});
  }
  page.table(rows);
  for (size_t i = 0; i < notes.size(); ++i) {
    const Finding& note = *notes[i];
    page.line();
    page.labelled(fmt::format("[{}]", i + 1), note.why + ".");
    page.labelled("cleaner", note.cleaner.empty() ? "nobody" : note.cleaner);
    if (!note.advice.empty()) page.labelled("left", note.advice);
    // The command is never wrapped, so that it can be pasted.
    if (!note.command.empty()) page.line({{"  safe      ", Style::Dim}, {note.command, Style::Green}});
  }
}

}  // namespace ebb::cli
