#include "base/local_time.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"

namespace ebb {
namespace {

constexpr std::array kTypedDates{"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%b %d %Y"};
constexpr std::array kTypedDatesWithoutYear{"%d %b", "%b %d"};
constexpr std::array kTypedTimes{"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"};

std::tm localCalendarOf(WallTime time) {
  const std::time_t since1970 = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm calendar{};
  ::localtime_r(&since1970, &calendar);
  return calendar;
}

// Removes the first format that fits from the start of `text`. strptime reads "22" as a year too, and stops
// within a number.
bool takeFormat(std::string& text, const auto& formats, std::tm& calendar) {
  for (const char* format : formats) {
    std::tm read = calendar;
    const char* rest = ::strptime(text.c_str(), format, &read);
    if (rest == nullptr || read.tm_year < 70 || *rest == ':' || (*rest >= '0' && *rest <= '9')) continue;
    calendar = read;
    text = trimmed(rest);
    return true;
  }
  return false;
}

bool takeWord(std::string& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text = trimmed(text.substr(word.size()));
  return true;
}

// Returns the offset from UTC in seconds that ends the text, as in "+01:00" or "CET (+0100)".
std::optional<int64_t> offsetIn(std::string zone) {
  std::erase(zone, ')');
  if (zone == "z" || zone == "utc" || zone == "gmt") return 0;
  std::tm read{};
  const size_t sign = zone.find_last_of("+-");
  const char* rest = sign == std::string::npos ? nullptr : ::strptime(zone.c_str() + sign, "%z", &read);
  return rest != nullptr && *rest == '\0' ? std::optional<int64_t>(read.tm_gmtoff) : std::nullopt;
}

// When the clocks change, a local time happens twice or not at all.
Result<WallTime> inLocalZone(const std::tm& calendar, const std::string& zone) {
  std::vector<WallTime> fitting;
  for (const int isSummer : {0, 1}) {
    std::tm tried = calendar;
    tried.tm_isdst = isSummer;
    const WallTime time{std::chrono::seconds(std::mktime(&tried))};
    if (tried.tm_isdst == isSummer && tried.tm_hour == calendar.tm_hour && tried.tm_min == calendar.tm_min &&
        (zone.empty() || zone == lowercase(tried.tm_zone)))
      fitting.push_back(time);
  }
  if (fitting.size() == 1) return fitting.front();
  if (!zone.empty())
    return fail(
        Fault::Invalid,
        "\"{}\" is no time of day and no zone that applies here; write UTC or an offset such as +01:00",
        zone);
  return fail(Fault::Invalid, "the clocks changed then, so that time {}; add an offset such as +01:00",
              fitting.empty() ? "did not exist" : "happened twice");
}

Result<WallTime> parseCalendarTime(std::string text, WallTime now) {
  if (const auto parts = split(text, "/"); parts.size() > 1 && parts.front().size() <= 2)
    return fail(Fault::Invalid,
                "the day and the month can be read in two ways; write the year first, as in 2026-12-30");
  std::ranges::replace(text, ',', ' ');
  std::tm calendar = localCalendarOf(now);
  calendar.tm_hour = calendar.tm_min = calendar.tm_sec = 0;
  const bool isYesterday = takeWord(text, "yesterday");
  const bool hasDate = isYesterday || takeWord(text, "today") || takeFormat(text, kTypedDates, calendar);
  const bool lacksYear = !hasDate && takeFormat(text, kTypedDatesWithoutYear, calendar);
  if (!takeWord(text, "at")) takeWord(text, "t");
  if (!takeFormat(text, kTypedTimes, calendar) && !hasDate && !lacksYear)
    return fail(Fault::Invalid,
                "write a duration such as 8h, or a time such as \"2026-12-30 22:00\" or \"yesterday 22:00\"");
  if (text.starts_with('.'))
    text = trimmed(text.substr(std::min(text.find_first_not_of(".0123456789"), text.size())));

  const auto resolve = [&](int days, int years) -> Result<WallTime> {
    std::tm moved = calendar;
    moved.tm_mday -= days;
    moved.tm_year -= years;
    const std::time_t asUtc = ::timegm(&moved);
    if (days == 0 && moved.tm_mday != calendar.tm_mday)
      return fail(Fault::Invalid, "that month has no such day");
    if (const auto offset = offsetIn(text)) return WallTime(std::chrono::seconds(asUtc - *offset));
    return inLocalZone(moved, text);
  };
  auto time = resolve(isYesterday ? 1 : 0, 0);
  if (hasDate || !time || *time <= now) return time;
  return lacksYear ? resolve(0, 1) : resolve(1, 0);
}

}  // namespace

Result<WallTime> parseTypedTime(std::string_view text, WallTime now) {
  const std::string typed = lowercase(trimmed(text));
  if (typed == "now") return now;
  if (const auto age = parseDuration(typed.ends_with(" ago") ? typed.substr(0, typed.size() - 4) : typed))
    return after(now, -*age);
  auto time = parseCalendarTime(typed, now);
  return time ? time : time.error().within(fmt::format("cannot read the time \"{}\"", truncated(text, 64)));
}

std::string formatLocal(WallTime time, const char* format) {
  const std::tm calendar = localCalendarOf(time);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &calendar)};
}

}  // namespace ebb
