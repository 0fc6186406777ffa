#include "kube/quantity.h"

#include <algorithm>
#include <limits>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace ebb::kube {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

struct Scale {
  int64_t tens = 0;
  size_t kibis = 0;
};

std::optional<Scale> parseSuffix(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  if (const size_t at = std::string_view("num kMGTPE").find(suffix[0]); suffix.size() == 1) {
    if (at == std::string_view::npos || suffix == " ") return std::nullopt;
    return Scale{.tens = 3 * (static_cast<int64_t>(at) - 3)};
  }
  if (const size_t at = std::string_view("KMGTPE").find(suffix[0]); suffix.substr(1) == "i") {
    if (at == std::string_view::npos) return std::nullopt;
    return Scale{.kibis = at + 1};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(suffix[1] == '+' && suffix.substr(2, 1) != "-" ? 2 : 1);
  const auto exponent = parseInteger<int32_t>(suffix);
  return exponent ? std::optional(Scale{.tens = *exponent}) : std::nullopt;
}

// Multiplies digit by digit, so that the result is exact for any number of digits.
void multiplyBy1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

// Returns digits × 10^tens, rounded up.
int64_t roundedUp(std::string digits, int64_t tens) {
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return 0;
  const int64_t whole = std::ssize(digits) + tens;
  if (whole <= 0) return 1;
  if (whole > std::numeric_limits<int64_t>::digits10 + 1) return kLargest;
  const bool inexact = digits.find_first_not_of('0', static_cast<size_t>(whole)) != std::string::npos;
  digits.resize(static_cast<size_t>(whole), '0');
  const int64_t value = parseInteger<int64_t>(digits).value_or(kLargest);
  return inexact && value < kLargest ? value + 1 : value;
}

std::optional<int64_t> parseScaled(std::string_view text, int64_t tens) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.")));
  const auto scale = parseSuffix(text.substr(digits.size()));
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    tens -= static_cast<int64_t>(digits.size() - point);
  }
  if (!scale || digits.empty() || digits.find('.') != std::string::npos) return std::nullopt;
  for (size_t i = 0; i < scale->kibis; ++i) multiplyBy1024(digits);
  const int64_t magnitude = roundedUp(std::move(digits), tens + scale->tens);
  return negative ? -magnitude : magnitude;
}

}  // namespace

std::optional<int64_t> parseUnits(std::string_view quantity) { return parseScaled(quantity, 0); }
std::optional<int64_t> parseMillis(std::string_view quantity) { return parseScaled(quantity, 3); }

Resources parseResources(json::View list) {
  Resources resources;
  for (const auto& [name, value] : list.members()) {
    const std::string text = value.isText() ? value.string() : value.serialized();
    if (const auto amount = name == "cpu" ? parseMillis(text) : parseUnits(text))
      resources.emplace(name, *amount);
  }
  return resources;
}

Json encodeResources(const Resources& resources) {
  Json list = Json::object();
  for (const auto& [name, amount] : resources) {
    if (name != "cpu") {
      list[name] = std::to_string(amount);
    } else {
      list[name] = amount % 1000 == 0 ? std::to_string(amount / 1000) : fmt::format("{}m", amount);
    }
  }
  return list;
}

void addTo(Resources& sum, const Resources& more) {
  for (const auto& [name, amount] : more) {
    int64_t& total = sum[name];
    if (__builtin_add_overflow(total, amount, &total)) total = amount < 0 ? -kLargest : kLargest;
  }
}

}  // namespace ebb::kube
