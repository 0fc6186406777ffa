#include "tracer/symbols.h"

#include <fstream>

#include "base/text.h"

namespace ebb::tracer {

void Symbols::learn(std::set<uint64_t> addresses) {
  constexpr size_t kMaxNames = 4096;
  if (names_.size() > kMaxNames) names_.clear();
  std::erase_if(addresses, [&](uint64_t address) { return names_.contains(address); });
  if (addresses.empty()) return;

  // For each address, find the last symbol between the previous address and this one. A stack holds return
  // addresses, so a symbol that starts exactly at an address belongs to the next function.
  std::map<uint64_t, std::pair<uint64_t, std::string>> nearest;
  std::ifstream table(table_);
  for (std::string line; std::getline(table, line);) {
    const uint64_t start =
        parseInteger<uint64_t>(std::string_view(line).substr(0, line.find(' ')), 16).value_or(0);
    const auto above = addresses.upper_bound(start);
    if (start == 0 || above == addresses.end() || start <= nearest[*above].first) continue;
    const auto words = split(line, " \t");
    if (words.size() >= 3) nearest[*above] = {start, std::string(words[2])};
  }
  std::string name = "?";
  for (const uint64_t address : addresses) {
    if (nearest[address].first != 0) name = nearest[address].second;
    names_[address] = name;
  }
}

bool Symbols::readable() const {
  // If addresses are hidden, all of them are zero. Some per-CPU symbols at the start of the table are always
  // zero, so check the first function.
  std::ifstream table(table_);
  for (std::string line; std::getline(table, line);) {
    const auto words = split(line, " ");
    if (words.size() >= 3 && lowercase(words[1]) == "t") return parseInteger<uint64_t>(words[0], 16) != 0U;
  }
  return false;
}

std::string Symbols::nameOf(uint64_t address) const {
  const auto found = names_.find(address);
  return found == names_.end() ? "?" : found->second;
}

}  // namespace ebb::tracer
