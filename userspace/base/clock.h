// Defines clocks and time formats. Durations are measured with the boot clock. Wall time is only for display
// and for the API.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/handle.h"

namespace ebb {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// This is CLOCK_BOOTTIME, which the BPF programs also read. It never jumps, and its values cannot be compared
// between machines.
struct BootClock {
  using duration = Duration;
};
using BootTime = std::chrono::time_point<BootClock>;
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

class Clock : public Immovable {
 public:
  [[nodiscard]] virtual BootTime now() const = 0;
  [[nodiscard]] virtual WallTime wall() const = 0;
  // Returns false if a stop was requested.
  [[nodiscard]] virtual bool sleep(Duration duration, const std::stop_token& stop) const = 0;
};

const Clock& systemClock();

inline int64_t toMillis(Duration duration) {
  return std::chrono::round<std::chrono::milliseconds>(duration).count();
}

inline WallTime after(WallTime time, Duration duration) {
  return time + std::chrono::round<std::chrono::microseconds>(duration);
}

// These use RFC 3339 in UTC. formatMicros writes six decimals, which Leases and Events require.
std::string formatMicros(WallTime time);
std::string formatSeconds(WallTime time);
std::optional<WallTime> parseTime(std::string_view text);

// Returns text such as "16ms", "5.0s", "2m05s", "3h12m" or "7d".
std::string formatDuration(Duration duration);
inline std::string formatMillis(int64_t millis) { return formatDuration(std::chrono::milliseconds(millis)); }

// Accepts Go's syntax ("1h30m", "1.5s"), and also days ("7d").
std::optional<Duration> parseDuration(std::string_view text);

// Adds a random part of up to `fraction` to `duration`, so that many agents do not act at the same moment.
Duration withJitter(Duration duration, double fraction);

}  // namespace ebb
