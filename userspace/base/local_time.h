// Reads and writes times as people do, in the zone of the variable TZ or else of the machine.
#pragma once

#include "base/clock.h"
#include "base/result.h"

namespace ebb {

// Accepts an age ("2h", "2h ago"), "now", or a date and a time of day with an optional zone. Without a date,
// it returns the latest such time that is not after `now`.
Result<WallTime> parseTypedTime(std::string_view text, WallTime now);

// `format` is that of strftime.
std::string formatLocal(WallTime time, const char* format = "%F %T %Z (%z)");

}  // namespace ebb
