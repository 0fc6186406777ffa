// A cleanup rule says which kind belongs to a node, how its objects name the node, and what may be done after
// the Node is deleted.
#pragma once

#include <string>
#include <vector>

#include "base/enum.h"
#include "base/result.h"

namespace ebb::cleanup {

inline constexpr size_t kMaxRulesBytes = size_t{256} * 1024;
inline constexpr size_t kMaxRules = 100;

EBB_NAMED_ENUM(Action, Report, Delete)

struct Rule {
  enum class Source : uint8_t { Name, Label, Field, Affinity };

  std::string group;
  std::string version;  // empty for the server's preferred version
  std::string kind;
  std::string ns;  // empty for all namespaces
  Source source = Source::Name;
  std::string key;  // the label, or the field's dotted path
  Action action = Action::Report;
  std::string cleaner;  // the component that should have removed it
  std::string caution;  // why it is only reported
  std::string origin;   // "FILE: line N"; empty if built in

  // Matches the kind's name or its regular plural, in any letter case.
  [[nodiscard]] bool isFor(std::string_view otherGroup, std::string_view otherKind) const;
  [[nodiscard]] bool overlaps(const Rule& other) const;
  // Returns text such as "its name" or "its label L".
  [[nodiscard]] std::string describeSource() const;
};

// Fails if the rule could delete objects that are unsafe to delete automatically.
Result<> checkHarmless(const Rule& rule);

// Errors start with `file` and the line.
Result<std::vector<Rule>> parseRules(std::string_view text, const std::string& file);

// Returns the built-in rules and `own`. A rule in `own` replaces the built-in rules that it overlaps.
std::vector<Rule> withBuiltIn(const std::vector<Rule>& own);

// Does the same with the rules in a file. Returns only the built-in rules if `path` is empty.
Result<std::vector<Rule>> loadRules(const std::string& path);

}  // namespace ebb::cleanup
