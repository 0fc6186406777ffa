#include "printers/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/process.h"
#include "base/text.h"

namespace ebb::printers {
namespace {

constexpr size_t kLabelWidth = 10;

size_t widthOf(std::string_view text) {
  return static_cast<size_t>(
      std::ranges::count_if(printable(text), [](unsigned char byte) { return (byte & 0xc0U) != 0x80U; }));
}

}  // namespace

Page Page::forStandardOutput() {
  winsize size{};
  const bool terminal = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
  const bool fancy = terminal && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  return {fancy, terminal ? std::clamp<size_t>(size.ws_col, 60, 120) : 0};
}

void Page::line(const Row& spans) {
  using enum Style;
  static const std::map<Style, const char*> kCodes{{Bold, "1"},    {Dim, "2"},    {Red, "1;31"},
                                                   {Yellow, "33"}, {Green, "32"}, {Blue, "34"}};
  for (const Span& span : spans) {
    const bool styled = fancy_ && span.style != Style::Plain && !span.text.empty();
    text_ += styled ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(span.style), printable(span.text))
                    : printable(span.text);
  }
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::labelled(std::string_view label, std::string_view text) {
  std::string margin = fmt::format("  {:{}}", label, kLabelWidth);
  std::string current;
  for (const std::string_view word : split(text, " ")) {
    if (width_ > 0 && !current.empty() && margin.size() + widthOf(current) + widthOf(word) >= width_) {
      line(
          {{std::exchange(margin, std::string(margin.size(), ' ')), Style::Dim}, std::exchange(current, "")});
    }
    current += fmt::format("{} ", word);
  }
  line({{margin, Style::Dim}, current});
}

void Page::table(const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], widthOf(row[i].text));
  }
  for (const Row& row : rows) {
    Row padded{std::string(indent)};
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0)
        padded.insert(padded.end(), {row[i], std::string(widths[i] - widthOf(row[i].text) + 2, ' ')});
    }
    line(padded);
  }
}

}  // namespace ebb::printers
