#pragma once

#include <gmock/gmock.h>

#include "controller/cleanup/model/reference.h"
#include "unit/support/scripted_api.h"

namespace ebb::cleanup {

using ::testing::HasSubstr;
using testing::parsed;

inline Rule builtIn(std::string_view kind) {
  const std::vector<Rule> rules = withBuiltIn({});
  return rules.at(static_cast<size_t>(std::ranges::find(rules, kind, &Rule::kind) - rules.begin()));
}

inline Rule ruleFrom(std::string_view text) { return parseRules(text, "rules.yaml").value().at(0); }

inline Reference named(const std::string& node) {
  return {.meta = {.name = node, .uid = "uid-" + node}, .node = node};
}

}  // namespace ebb::cleanup
