// Holds what the HTML pages and the Markdown report share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ebb::printers {

// These make any text show as it is.
std::string escaped(std::string_view text);
std::string escapedForMarkdown(std::string_view text);

// Returns a round interval that divides a time axis into at most six parts.
int64_t tickFor(int64_t totalMs);

}  // namespace ebb::printers
