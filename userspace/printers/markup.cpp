#include "printers/markup.h"

#include <array>

#include "base/clock.h"
#include "base/text.h"

namespace ebb::printers {

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : printable(text)) {
    html += std::string_view("<>&\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : fmt::format("&#{};", int{c});
  }
  return html;
}

std::string escapedForMarkdown(std::string_view text) {
  std::string markdown;
  for (const char c : printable(text)) {
    // Not every renderer lets a backslash escape the start of a tag.
    if (c == '<') {
      markdown += "&lt;";
      continue;
    }
    if (std::string_view("\\`*_[]>|&#~$@").find(c) != std::string_view::npos) markdown += '\\';
    markdown += c;
  }
  return markdown;
}

int64_t tickFor(int64_t totalMs) {
  constexpr auto kRound = std::to_array<Duration>({1ms, 5ms,  20ms, 100ms, 200ms, 500ms, 1s, 2s, 5s, 10s, 15s,
                                                   30s, 1min, 2min, 5min,  10min, 30min, 1h, 2h, 6h, 12h});
  for (const Duration tick : kRound) {
    if (totalMs <= 4 * toMillis(tick)) return toMillis(tick);
  }
  return (totalMs / toMillis(4 * 24h) + 1) * toMillis(24h);
}

}  // namespace ebb::printers
