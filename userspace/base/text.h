// These helpers escape, split, join, compare, hash and parse text.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

namespace ebb {

// Makes text safe for a terminal, a log line and JSON. Control characters, direction overrides and bytes that
// are not UTF-8 become \xNN. A second call changes nothing.
std::string printable(std::string_view bytes);

// Shortens text to at most `limit` bytes. It cuts between characters and appends "...".
std::string truncated(std::string_view text, size_t limit);

// Returns the non-empty parts between separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// These read the line that starts with `name`, as in /proc/meminfo and cpu.stat.
std::vector<std::string_view> wordsAfter(std::string_view text, std::string_view name);
std::optional<int64_t> numberAfter(std::string_view text, std::string_view name);

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string lowercase(std::string_view text);
std::string_view trimmed(std::string_view text);

// Returns text such as "1 pod" or "14 pods".
std::string counted(size_t count, std::string_view noun);

// Returns the name that `word` most resembles, in any letter case. The first one wins a tie. The result is
// empty only if there are no names.
std::string nearestName(std::string_view word, const std::vector<std::string>& names);

// Returns up to three names that begin with `word` or differ from it in at most half of their letters.
std::vector<std::string> similarNames(std::string_view word, std::vector<std::string> names);

// Returns the FNV-1a hash as sixteen hex digits. It is stored in labels, so the algorithm must never change.
std::string hashOf(std::string_view text);

// Returns nothing unless the whole text is an integer.
template <class T>
std::optional<T> parseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace ebb
