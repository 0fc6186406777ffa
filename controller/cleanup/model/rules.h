// Which kinds belong to a node, how each names it, and what may be done once it is gone.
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
  std::string version;  // empty: the one that the server prefers
  std::string kind;
  std::string ns;  // empty: all
  Source source = Source::Name;
  std::string key;  // the label, or the field's dotted path
  Action action = Action::Report;
  std::string cleaner;  // who should have removed it
  std::string caution;  // why it is only reported
  std::string origin;   // "FILE: line N"; empty if built in

  // By the kind's name or its regular plural, in any letter case.
  [[nodiscard]] bool isFor(std::string_view otherGroup, std::string_view otherKind) const;
  [[nodiscard]] bool overlaps(const Rule& other) const;
  // "its name", "its label L" and so on.
  [[nodiscard]] std::string describeSource() const;
};

// Fails, with the reason, if the rule could delete what only a person may.
Result<> checkHarmless(const Rule& rule);

// Errors start with `file` and the line.
Result<std::vector<Rule>> parseRules(std::string_view text, const std::string& file);

// The built-in rules and `own`, each of which replaces those that it overlaps.
std::vector<Rule> withBuiltIn(const std::vector<Rule>& own);

// The same from a file; with no path, the built-in rules.
Result<std::vector<Rule>> loadRules(const std::string& path);

}  // namespace ebb::cleanup
