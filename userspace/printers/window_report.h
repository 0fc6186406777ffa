// Renders the report on a window of time. Both forms have the same sections, and times are in the local zone.
#pragma once

#include "diagnosis/report/report.h"

namespace ebb::printers {

// This has the first rows of each long table, so that it fits in a ticket.
std::string toMarkdown(const diagnosis::Report& report);

// This has every row, no script, and loads no other file.
std::string toHtml(const diagnosis::Report& report);

}  // namespace ebb::printers
