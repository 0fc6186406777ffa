#include "printers/bars.h"

#include <algorithm>

namespace ebb::printers {
namespace {

constexpr int64_t kBarWidth = 40;

void waterfall(const TeardownStatus& teardown, Page& page) {
  if (teardown.phases.empty()) return;
  const auto longest = std::ranges::max_element(teardown.phases, {}, &Phase::durationMs);
  std::vector<Row> rows;
  int64_t from = 0;
  for (const Phase& phase : teardown.phases) {
    const Style style = &phase == &*longest && teardown.firstWarning() != nullptr ? Style::Red : Style::Blue;
    rows.push_back({fmt::format("{:8}", nameOf(phase.name)),
                    rightAligned(phase.durationMs),
                    {bar(from, from + phase.durationMs, teardown.durationMs, page.fancy()), style}});
    from += phase.durationMs;
  }
  page.line();
  page.table(rows, "  ");
}

}  // namespace

std::string bar(int64_t fromMs, int64_t toMs, int64_t totalMs, bool fancy, std::optional<int64_t> heldMs) {
  const auto column = [&](int64_t millis) {
    return std::clamp<int64_t>(millis * kBarWidth / std::max<int64_t>(totalMs, 1), 0, kBarWidth);
  };
  const int64_t from = std::min(column(fromMs), kBarWidth - 1);
  const int64_t held = std::min(column(heldMs.value_or(fromMs)), from);
  std::string text(static_cast<size_t>(held), ' ');
  for (int64_t i = held; i < from; ++i) text += fancy ? "░" : ".";
  for (int64_t i = from; i < column(toMs); ++i) text += fancy ? "█" : "#";
  if (column(toMs) <= from) text += fancy ? "▏" : "|";
  return text;
}

std::string rightAligned(int64_t millis) { return fmt::format("{:>6}", formatMillis(millis)); }

void opening(const std::string& words, const TeardownStatus& teardown, Page& page) {
  page.line({{words + ": ", Style::Bold}, {verdictOn(teardown), styleOf(teardown)}});
  waterfall(teardown, page);
}

void renderNotWatched(const TeardownStatus& teardown, Page& page) {
  for (const NotWatched& entry : teardown.notWatched) page.labelled("unwatched", describe(entry));
}

}  // namespace ebb::printers
