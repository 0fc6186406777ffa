// Resolves kernel addresses to function names. The symbol table is about ten megabytes and the same stacks
// repeat, so only the resolved names are cached.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace ebb::tracer {

class Symbols {
 public:
  explicit Symbols(std::string table = "/proc/kallsyms") : table_(std::move(table)) {}

  // Reads the table once if any of these addresses is not cached.
  void learn(std::set<uint64_t> addresses);

  // Returns "?" if the table hides its addresses. It never returns the address, because records are read
  // outside the node.
  [[nodiscard]] std::string nameOf(uint64_t address) const;

  [[nodiscard]] bool readable() const;

 private:
  std::string table_;
  std::map<uint64_t, std::string> names_;
};

}  // namespace ebb::tracer
