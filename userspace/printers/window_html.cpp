// Renders a report as one HTML page, for a light or a dark screen.
#include <algorithm>

#include "base/local_time.h"
#include "printers/markup.h"
#include "printers/window_report.h"
#include "printers/window_sections.h"

namespace ebb::printers {
namespace {

constexpr std::string_view kReportStyle = R"(
:root { color-scheme: light dark; --ink: #1c2330; --paper: #fff; --dim: #525c6b; --line: #c9cfd9; --stripe: #f5f6f9; --bar: #2f6db5; --bad: #b3261e }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ef; --paper: #14181f; --dim: #a6b0bf; --line: #3a4352; --stripe: #1c222b; --bar: #6fa8e8; --bad: #ff8a80 } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1280px; margin: 24px auto; padding: 0 16px; print-color-adjust: exact }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 26px 0 0 } p { color: var(--dim); margin: 2px 0 8px }
aside { border-left: 4px solid var(--bad); padding-left: 12px } aside h2 { margin-top: 14px } ul { margin: 4px 0; padding-left: 18px }
.table { overflow-x: auto } table { border-collapse: collapse } table.timeline { width: 100% }
th, td { text-align: left; vertical-align: top; padding: 3px 10px } td:first-child { overflow-wrap: anywhere; min-width: 200px }
th { border-bottom: 1px solid var(--line); vertical-align: bottom } tbody tr:nth-child(even) { background: var(--stripe) }
.n { text-align: right; font-variant-numeric: tabular-nums } td.n, .timeline td:nth-child(2) { white-space: nowrap }
summary { cursor: pointer; padding: 6px 10px; color: var(--bar) }
.track { position: relative; width: 32%; min-width: 160px } .track i { position: absolute; top: 6px; height: 14px; min-width: 3px }
i { background: var(--bar) } i.bad { background: repeating-linear-gradient(45deg, var(--bad) 0 3px, var(--paper) 0 5px); outline: 1px solid var(--bad); outline-offset: -1px }
p i { display: inline-block; width: 22px; height: 11px; margin: 0 5px 0 8px }
figure { position: relative; margin: 8px 0 16px; padding-top: 20px; border-bottom: 1px solid var(--line) }
figure span { position: absolute; top: 0; bottom: 0; padding-left: 3px; border-left: 1px solid var(--line); color: var(--dim); font-size: 12px; white-space: nowrap }
figure div { position: relative } figure i { position: absolute; min-width: 3px; min-height: 3px } figure { overflow: hidden }
)";

constexpr size_t kOverviewHeight = 320;

std::string barOf(const TimelineBar& bar, const std::string& more = "") {
  return fmt::format(R"(<i{} style="left:{:.2f}%;width:{:.2f}%{}></i>)", bar.warns ? R"( class="bad")" : "",
                     100 * bar.from, 100 * (bar.to - bar.from), more.empty() ? "\"" : more);
}

// Shows every node in one picture, however many there are.
std::string overviewOf(const diagnosis::Report& report, const Section& nodes) {
  const auto [first, last] = spanOfDrains(report);
  const int64_t totalMs = std::max<int64_t>(toMillis(last - first), 1);
  const int64_t tick = std::max<int64_t>(tickFor(totalMs), 1000);
  std::string html = "<figure>";
  for (int64_t at = 0; at < totalMs; at += tick) {
    html += fmt::format(
        R"(<span style="left:{:.2f}%">{}</span>)",
        100.0 * static_cast<double>(at) / static_cast<double>(totalMs),
        formatLocal(first + std::chrono::milliseconds(at), tick < toMillis(6h) ? "%T" : "%m-%d %R"));
  }
  const size_t height = std::min(14 * nodes.bars.size(), kOverviewHeight);
  const double lane = static_cast<double>(height) / static_cast<double>(nodes.bars.size());
  html += fmt::format(R"(<div style="height:{}px">)", height + 4);
  std::multimap<double, size_t> byStart;
  for (size_t i = 0; i < nodes.bars.size(); ++i) byStart.emplace(nodes.bars[i].from, i);
  double top = 0;
  for (const auto& [start, i] : byStart) {
    html += barOf(nodes.bars[i],
                  fmt::format(R"(;top:{:.1f}px;height:{:.1f}px" title="{}")", std::exchange(top, top + lane),
                              lane * 0.8, escaped(join(nodes.rows[i], "  "))));
  }
  return html + "</div></figure>\n";
}

std::string htmlTableOf(const Section& section, size_t from, size_t to) {
  const auto cell = [&](const char* tag, size_t column, std::string_view text) {
    return fmt::format("<{0}{1}>{2}</{0}>", tag,
                       section.headings[column].starts_with('>') ? R"( class="n")" : "", escaped(text));
  };
  const bool hasBars = !section.bars.empty();
  std::string html =
      fmt::format(R"(<div class="table"><table{}><thead><tr>)", hasBars ? R"( class="timeline")" : "");
  for (size_t i = 0; i < section.headings.size(); ++i)
    html += cell("th", i,
                 std::string_view(section.headings[i]).substr(section.headings[i].starts_with('>') ? 1 : 0));
  html += hasBars ? "<th>Timeline</th></tr></thead><tbody>\n" : "</tr></thead><tbody>\n";
  for (size_t row = from; row < to; ++row) {
    html += "<tr>";
    for (size_t i = 0; i < section.headings.size(); ++i) html += cell("td", i, section.rows[row][i]);
    html += hasBars ? fmt::format("<td class=\"track\">{}</td></tr>\n", barOf(section.bars[row])) : "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

}  // namespace

std::string toHtml(const diagnosis::Report& report) {
  std::string body;
  for (const std::string& note : report.incomplete) body += fmt::format("<li>{}</li>", escaped(note));
  if (!body.empty())
    body = fmt::format("<aside><h2>Where the history is incomplete</h2><ul>{}</ul></aside>\n", body);
  for (const Section& section : sectionsOf(report)) {
    const size_t rows = section.rows.size();
    body +=
        fmt::format("<h2>{}</h2><p>{}{}</p>\n", section.title, escaped(section.text),
                    section.bars.empty() ? "" : R"(<i></i>No problem<i class="bad"></i>A Warning or a harm)");
    if (section.bars.size() > kOpenRows) body += overviewOf(report, section);
    if (rows > 0) body += htmlTableOf(section, 0, std::min(rows, kOpenRows));
    if (rows > kOpenRows)
      body += fmt::format("<details><summary>Show {} more</summary>{}</details>\n", rows - kOpenRows,
                          htmlTableOf(section, kOpenRows, rows));
  }
  return fmt::format(R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1><p>{2}</p>
{3}</html>
)",
                     escaped(titleOf(report)), kReportStyle, escaped(describeWindow(report)), body);
}

}  // namespace ebb::printers
