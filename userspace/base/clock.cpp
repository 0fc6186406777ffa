#include "base/clock.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <random>

#include <fmt/chrono.h>

namespace ebb {
namespace {

using std::chrono::floor;
using std::chrono::microseconds;
using std::chrono::seconds;

class SystemClock final : public Clock {
 public:
  [[nodiscard]] BootTime now() const override {
    timespec time{};
    ::clock_gettime(CLOCK_BOOTTIME, &time);
    return BootTime(seconds(time.tv_sec) + Duration(time.tv_nsec));
  }

  [[nodiscard]] WallTime wall() const override {
    return floor<microseconds>(std::chrono::system_clock::now());
  }

  [[nodiscard]] bool sleep(Duration duration, const std::stop_token& stop) const override {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
    return !stop.stop_requested();
  }
};

std::string formatCalendar(WallTime time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(floor<seconds>(time).time_since_epoch().count()));
}

// Removes an unsigned decimal number from the start of `text`, and returns it.
std::optional<double> takeNumber(std::string_view& text) {
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  return value;
}

}  // namespace

const Clock& systemClock() {
  static const SystemClock kClock;
  return kClock;
}

std::string formatMicros(WallTime time) {
  return fmt::format("{}.{:06}Z", formatCalendar(time), (time - floor<seconds>(time)).count());
}

std::string formatSeconds(WallTime time) { return formatCalendar(time) + "Z"; }

std::optional<WallTime> parseTime(std::string_view text) {
  std::string terminated(text);
  // RFC 3339 allows a space for the T.
  if (terminated.find(' ') == std::string_view("2006-01-02").size()) terminated[terminated.find(' ')] = 'T';
  std::tm calendar{};
  const char* cursor = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &calendar);
  if (cursor == nullptr) return std::nullopt;
  std::string_view rest = cursor;
  const double fraction = rest.starts_with('.') ? takeNumber(rest).value_or(0) : 0;
  std::tm zone{};
  cursor = ::strptime(terminated.c_str() + (terminated.size() - rest.size()), "%z", &zone);
  if (cursor == nullptr || *cursor != '\0') return std::nullopt;
  return WallTime(seconds(::timegm(&calendar) - zone.tm_gmtoff)) +
         std::chrono::round<microseconds>(std::chrono::duration<double>(fraction));
}

std::string formatDuration(Duration duration) {
  const int64_t millis = toMillis(duration);
  if (millis < 1000) return fmt::format("{}ms", millis);
  if (millis < 59'950) return fmt::format("{:.1f}s", static_cast<double>(millis) / 1000);
  const int64_t total = (millis + 500) / 1000;
  if (total < 3600) return fmt::format("{}m{:02}s", total / 60, total % 60);
  if (duration < 48h && total / 60 % 60 == 0) return fmt::format("{}h", total / 3600);
  if (duration < 48h) return fmt::format("{}h{:02}m", total / 3600, total / 60 % 60);
  return fmt::format("{}d", total / 86400);
}

std::optional<Duration> parseDuration(std::string_view text) {
  using Unit = std::pair<std::string_view, Duration>;
  static constexpr std::array<Unit, 7> kUnits{
      {{"ns", 1ns}, {"us", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}}};
  constexpr double kMaxValue = 1e18;
  if (text == "0") return Duration::zero();
  double nanos = 0;
  do {
    const auto number = takeNumber(text);
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& u) { return text.starts_with(u.first); });
    if (!number || unit == kUnits.end()) return std::nullopt;
    text.remove_prefix(unit->first.size());
    nanos += *number * static_cast<double>(unit->second.count());
  } while (!text.empty());
  if (nanos > kMaxValue) return std::nullopt;
  return Duration(std::llround(nanos));
}

Duration withJitter(Duration duration, double fraction) {
  thread_local std::minstd_rand random{std::random_device{}()};
  return std::chrono::round<Duration>(duration * std::uniform_real_distribution(1.0, 1.0 + fraction)(random));
}

}  // namespace ebb
