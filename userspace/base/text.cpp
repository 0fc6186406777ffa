#include "base/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/format.h>

#include "base/json.h"

namespace ebb {
namespace {

bool isContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

// The byte comparisons work because UTF-8 strings sort in the order of their code points.
bool isHarmless(std::string_view character) {
  const auto within = [&](std::string_view low, std::string_view high) {
    return character >= low && character <= high;
  };
  const bool control = character < " " || within("\x7f", "\xc2\x9f");
  const bool reorders =
      within("\xe2\x80\xa8", "\xe2\x80\xae") || within("\xe2\x81\xa6", "\xe2\x81\xa9");  // NOLINT
  return !control && !reorders && json::isUtf8(character);
}

// Counts the insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above = row;
  std::vector<size_t> twoAbove = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    twoAbove.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], twoAbove[j - 2] + 1);
    }
  }
  return row.back();
}

// The distance is relative to the length. Otherwise a short name would be nearest to every abbreviation.
double difference(std::string_view word, std::string_view name) {
  constexpr size_t kMaxCompared = 128;
  const std::string typed = lowercase(word.substr(0, kMaxCompared));
  return static_cast<double>(editDistance(typed, lowercase(name))) /
         static_cast<double>(std::max({typed.size(), name.size(), size_t{1}}));
}

}  // namespace

std::string printable(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    size_t size = 1;
    while (static_cast<unsigned char>(bytes.front()) >= 0x80U && size < bytes.size() &&
           isContinuation(bytes[size]))
      ++size;
    const std::string_view character = bytes.substr(0, size);
    bytes.remove_prefix(size);
    if (isHarmless(character)) {
      text += character;
      continue;
    }
    for (const char byte : character) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

std::string truncated(std::string_view text, size_t limit) {
  constexpr std::string_view kMark = "...";
  if (text.size() <= limit) return std::string(text);
  size_t keep = limit - std::min(limit, kMark.size());
  while (keep > 0 && isContinuation(text[keep])) --keep;
  return fmt::format("{}{}", text.substr(0, keep), kMark);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> wordsAfter(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with(name) && line.find_first_of(" \t", name.size()) == name.size())
      return split(line.substr(name.size()), " \t");
  }
  return {};
}

std::optional<int64_t> numberAfter(std::string_view text, std::string_view name) {
  const auto words = wordsAfter(text, name);
  return words.empty() ? std::nullopt : parseInteger<int64_t>(words.front());
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string nearestName(std::string_view word, const std::vector<std::string>& names) {
  const auto nearest =
      std::ranges::min_element(names, {}, [&](const std::string& name) { return difference(word, name); });
  return nearest == names.end() ? "" : *nearest;
}

std::vector<std::string> similarNames(std::string_view word, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(word) && difference(word, name) > 0.5;
  });
  const auto end = names.begin() + std::min<ptrdiff_t>(std::ssize(names), 3);
  std::ranges::partial_sort(names, end, {},
                            [&](const std::string& name) { return std::pair(difference(word, name), name); });
  return {names.begin(), end};
}

std::string hashOf(std::string_view text) {
  uint64_t hash = 14695981039346656037ULL;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 1099511628211ULL;
  return fmt::format("{:016x}", hash);
}

}  // namespace ebb
