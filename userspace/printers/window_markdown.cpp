// Renders a report as Markdown, with columns that also line up in a terminal.
#include <algorithm>

#include "printers/markup.h"
#include "printers/window_report.h"
#include "printers/window_sections.h"

namespace ebb::printers {
namespace {

constexpr size_t kMarkdownRows = 50;
constexpr size_t kMarkdownBarWidth = 24;
// A longer cell, such as a fix, does not widen its column.
constexpr size_t kWidestColumn = 48;

std::string textBarOf(const TimelineBar& bar) {
  const auto column = [](double part) {
    return std::min(static_cast<size_t>(part * kMarkdownBarWidth), kMarkdownBarWidth - 1);
  };
  const size_t length = column(bar.to) - column(bar.from) + 1;
  return "`" + std::string(kMarkdownBarWidth, '.').replace(column(bar.from), length, length, '#') + "`";
}

std::string markdownTableOf(const Section& section) {
  std::vector<std::vector<std::string>> lines{section.headings};
  for (std::string& heading : lines.front()) std::erase(heading, '>');
  if (!section.bars.empty()) lines.front().emplace_back("Timeline");
  for (size_t i = 0; i < std::min(section.rows.size(), kMarkdownRows); ++i) {
    std::ranges::transform(section.rows[i], std::back_inserter(lines.emplace_back()), escapedForMarkdown);
    if (!section.bars.empty()) lines.back().push_back(textBarOf(section.bars[i]));
  }
  lines.emplace(lines.begin() + 1, lines.front().size());
  for (size_t i = 0; i < lines.front().size(); ++i) {
    size_t width = 3;
    for (const auto& line : lines)
      width = std::max(width, line[i].size() > kWidestColumn ? 0 : line[i].size());
    const bool isNumber = i < section.headings.size() && section.headings[i].starts_with('>');
    lines[1][i] = std::string(width - 1, '-') + (isNumber ? ":" : "-");
    for (auto& line : lines)
      line[i] = isNumber ? fmt::format("{:>{}}", line[i], width) : fmt::format("{:<{}}", line[i], width);
  }
  std::string text;
  for (const auto& line : lines) text += fmt::format("| {} |\n", join(line, " | "));
  if (section.rows.size() > kMarkdownRows)
    text += fmt::format("\nThere are {} more. `-o html` and `-o json` have all.\n",
                        section.rows.size() - kMarkdownRows);
  return text;
}

}  // namespace

std::string toMarkdown(const diagnosis::Report& report) {
  std::string text = fmt::format("# {}\n\n{}\n", escapedForMarkdown(titleOf(report)),
                                 escapedForMarkdown(describeWindow(report)));
  if (!report.incomplete.empty()) text += "\n## Where the history is incomplete\n\n";
  for (const std::string& note : report.incomplete) text += fmt::format("- {}\n", note);
  for (const Section& section : sectionsOf(report)) {
    text += fmt::format("\n## {}\n\n{}\n", section.title, escapedForMarkdown(section.text));
    if (!section.rows.empty()) text += "\n" + markdownTableOf(section);
  }
  return text;
}

}  // namespace ebb::printers
