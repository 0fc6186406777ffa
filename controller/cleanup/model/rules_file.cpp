// Reads a rules file. It uses yaml-cpp's tree directly, because only that tree has each value's line number.
#include <algorithm>
#include <map>

#include <yaml-cpp/yaml.h>

#include "base/yaml.h"
#include "controller/cleanup/model/rules.h"

namespace ebb::cleanup {
namespace {

struct Setting {
  int line = 0;  // the line of its key
  YAML::Node value;
};

using Settings = std::map<std::string, Setting>;

int lineOf(const YAML::Node& node) { return node.Mark().line + 1; }

template <class... Args>
Error wrong(int line, fmt::format_string<Args...> format, Args&&... args) {
  return fail(Fault::Invalid, "line {}: {}", line,
              truncated(fmt::format(format, std::forward<Args>(args)...), 400));
}

// Rejects unknown keys, because ignoring a misspelt `namespace` would apply the rule to all namespaces.
Result<Settings> settingsOf(const YAML::Node& map, const std::vector<std::string>& keys) {
  Settings settings;
  Settings merged;
  for (const auto& entry : map) {
    const std::string given = lowercase(trimmed(entry.first.Scalar()));
    const int line = lineOf(entry.first);
    if (given == "<<") {
      if (!entry.second.IsMap()) return wrong(line, "<< needs one map to merge");
      merged.merge(EBB_TRY(settingsOf(entry.second, keys)));
      continue;
    }
    const auto key = std::ranges::find(keys, given, lowercase);
    if (key == keys.end())
      return wrong(line, "unknown key \"{}\"; the keys here are {}", entry.first.Scalar(), join(keys, ", "));
    if (!settings.emplace(*key, Setting{line, entry.second}).second)
      return wrong(line, "\"{}\" is given twice; each rule starts with \"- \"", *key);
  }
  settings.merge(merged);
  return settings;
}

// Returns empty text if the key is absent. If `punctuation` is given, the text may contain only those
// characters, letters and digits.
Result<std::string> textAt(const Settings& settings, const std::string& key,
                           const char* punctuation = nullptr) {
  const auto found = settings.find(key);
  if (found == settings.end()) return std::string();
  const auto& [line, value] = found->second;
  if (!value.IsScalar()) return wrong(line, "\"{}\" needs one value", key);
  std::string text(trimmed(value.Scalar()));
  const auto fits = [&](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view(punctuation).find(static_cast<char>(c)) != std::string::npos;
  };
  if (punctuation != nullptr && !std::ranges::all_of(text, fits))
    return wrong(line, "\"{}\" is not a valid {}", text, key);
  return text;
}

bool looksLikeVersion(std::string_view text) {
  return text.size() > 1 && text[0] == 'v' && std::isdigit(static_cast<unsigned char>(text[1])) != 0 &&
         text.find_first_of("./") == std::string_view::npos;
}

Result<> readGroup(const Settings& settings, Rule& rule) {
  if (settings.contains("apiVersion")) {
    const int line = settings.at("apiVersion").line;
    if (settings.contains("group")) return wrong(line, "give group or apiVersion, not both");
    const std::string text = lowercase(EBB_TRY(textAt(settings, "apiVersion", ".-/")));
    const size_t slash = text.find('/');
    rule.version = text.substr(slash + 1);
    if (slash != std::string::npos) rule.group = text.substr(0, slash);
    if (!looksLikeVersion(rule.version))
      return wrong(line, "\"{}\" has no version; write GROUP/v1, or use the key group", text);
  } else {
    rule.group = lowercase(EBB_TRY(textAt(settings, "group", ".-/")));
    if (looksLikeVersion(rule.group) || rule.group.find('/') != std::string::npos)
      return wrong(settings.at("group").line, "\"{}\" has a version; use the key apiVersion", rule.group);
  }
  if (rule.group.starts_with('.') || rule.group.ends_with('.'))
    return wrong(settings.at(rule.version.empty() ? "group" : "apiVersion").line,
                 "\"{}\" is not a valid group", rule.group);
  if (rule.group == "core") rule.group.clear();
  return {};
}

Result<> readSource(const Setting& node, Rule& rule) {
  const std::string word = lowercase(trimmed(node.value.Scalar()));
  if (word == "name") return {};
  if (word == "affinity" && rule.isFor("", "PersistentVolume")) {
    rule.source = Rule::Source::Affinity;
    return {};
  }
  const Error usage = wrong(node.line, "node must be `name`, `{{label: KEY}}` or `{{field: spec.nodeName}}`");
  if (!node.value.IsMap() || node.value.size() != 1) return usage;
  const Settings settings = EBB_TRY(settingsOf(node.value, {"label", "field"}));
  if (settings.contains("label")) {
    rule.source = Rule::Source::Label;
    rule.key = EBB_TRY(textAt(settings, "label", "._-/"));
  } else {
    // Also accept kubectl's JSONPath form, such as {.spec.nodeName}.
    const std::string path = EBB_TRY(textAt(settings, "field", "._-{}$"));
    const auto steps = split(path, ".{}$");
    rule.key = join({steps.begin(), steps.end()}, ".");
    rule.source = rule.key == "metadata.name" ? Rule::Source::Name : Rule::Source::Field;
  }
  return rule.key.empty() ? Result<>(usage) : Result<>();
}

Result<Action> actionIn(const Settings& settings) {
  const std::string text = EBB_TRY(textAt(settings, "action"));
  if (lowercase(text) == "delete") return Action::Delete;
  if (lowercase(text) == "report" || !settings.contains("action")) return Action::Report;
  return wrong(settings.at("action").line, "action must be Delete or Report, not \"{}\"", text);
}

Result<Rule> readRule(const YAML::Node& item, int line) {
  if (!item.IsMap()) return wrong(line, "a rule must have the keys group, kind and node");
  const Settings settings = EBB_TRY(
      settingsOf(item, {"group", "apiVersion", "kind", "namespace", "node", "action", "cleaner", "caution"}));
  Rule rule;
  rule.kind = EBB_TRY(textAt(settings, "kind", "-"));
  rule.ns = lowercase(EBB_TRY(textAt(settings, "namespace", "-")));
  rule.action = EBB_TRY(actionIn(settings));
  rule.cleaner = EBB_TRY(textAt(settings, "cleaner"));
  rule.caution = EBB_TRY(textAt(settings, "caution"));
  if (rule.kind.empty()) return wrong(line, "the rule has no kind");
  if (!settings.contains("node"))
    return wrong(line, "the rule has no key node, which says how to find the node");
  EBB_TRY(readGroup(settings, rule));
  EBB_TRY(readSource(settings.at("node"), rule));
  if (const Result<> harmless = checkHarmless(rule); !harmless)
    return wrong(settings.at("action").line, "{}", harmless.error().message);
  if (!settings.contains("group") && !settings.contains("apiVersion"))
    return wrong(line, "the rule has no group; for core kinds such as ConfigMap, write `group: core`");
  return rule;
}

// Returns the list of rules, which is either the whole document or the value of its key `rules`.
Result<YAML::Node> listIn(const YAML::Node& document) {
  if (!document.IsMap()) return document;
  const Settings settings = EBB_TRY(settingsOf(document, {"version", "rules"}));
  const std::string version = EBB_TRY(textAt(settings, "version"));
  if (!version.empty() && version != "1")
    return wrong(settings.at("version").line, "this release reads version 1, not \"{}\"", version);
  return settings.contains("rules") ? settings.at("rules").value : YAML::Node();
}

Result<> addRules(const YAML::Node& list, const std::string& file, std::vector<Rule>& rules) {
  if (!list.IsSequence()) return wrong(lineOf(list), "expected a list of rules, each starting with \"- \"");
  for (const auto& item : list) {
    const int line = lineOf(item);
    if (rules.size() == kMaxRules) return wrong(line, "the file is over the limit of {} rules", kMaxRules);
    Rule rule = EBB_TRY(readRule(item, line));
    rule.origin = fmt::format("{}: line {}", file, line);
    const auto twin = std::ranges::find_if(rules, [&](const Rule& other) { return other.overlaps(rule); });
    if (twin != rules.end()) return wrong(line, "{} has a rule already ({})", rule.kind, twin->origin);
    rules.push_back(std::move(rule));
  }
  return {};
}

Result<std::vector<Rule>> rulesIn(std::string_view text, const std::string& file) {
  EBB_TRY(yaml::check(text));
  std::vector<Rule> rules;
  bool hasList = false;
  try {
    for (const YAML::Node& document : YAML::LoadAll(std::string(text))) {
      const YAML::Node list = EBB_TRY(listIn(document));
      if (list.IsNull()) continue;
      hasList = true;
      EBB_TRY(addRules(list, file, rules));
    }
  } catch (const YAML::Exception& error) {
    return wrong(error.mark.line + 1, "{}", error.msg);
  }
  // The file may have been truncated, and may have lost a rule that stopped a built-in rule from deleting.
  if (!hasList) return wrong(1, "the file has no rules; if that is intended, write `rules: []`");
  return rules;
}

}  // namespace

Result<std::vector<Rule>> parseRules(std::string_view text, const std::string& file) {
  auto rules = rulesIn(text, file);
  if (!rules) return rules.error().within(file);
  return rules;
}

}  // namespace ebb::cleanup
