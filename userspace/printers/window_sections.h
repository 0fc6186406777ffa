// Lays out a report as tables of plain text.
#pragma once

#include "diagnosis/report/report.h"

namespace ebb::printers {

// The page folds further rows, so that the next section stays in reach.
inline constexpr size_t kOpenRows = 25;

// Holds the start and the end of a bar, as parts of the time from the first drain to the end of the last.
struct TimelineBar {
  double from = 0;
  double to = 0;
  bool warns = false;
};

struct Section {
  std::string title;
  std::string text;
  std::vector<std::string> headings;  // one that begins with ">" is of a column of numbers
  std::vector<std::vector<std::string>> rows;
  std::vector<TimelineBar> bars;  // one for each row, or none
};

std::string titleOf(const diagnosis::Report& report);
std::string describeWindow(const diagnosis::Report& report);
std::vector<Section> sectionsOf(const diagnosis::Report& report);

// Returns the start of the first drain and the end of the last. There must be one.
std::pair<WallTime, WallTime> spanOfDrains(const diagnosis::Report& report);

}  // namespace ebb::printers
