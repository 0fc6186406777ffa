#include "base/yaml.h"

#include <cctype>
#include <set>

#include <yaml-cpp/yaml.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace ebb::yaml {
namespace {

Json fromScalar(const YAML::Node& node) {
  if (node.Tag() != "?") return node.Scalar();
  const std::string lower = lowercase(node.Scalar());
  if (lower == "true" || lower == "false") return lower == "true";
  Json number = Json::parse(node.Scalar(), nullptr, /*allow_exceptions=*/false);
  // Convert to a number only if that keeps the exact text, because a name or token may look like 1e5.
  return number.is_number() && number.dump() == node.Scalar() ? number : Json(node.Scalar());
}

Result<Json> fromNode(const YAML::Node& node);

Result<Json> fromMap(const YAML::Node& map) {
  Json object = Json::object();
  for (const auto& entry : map) {
    const std::string& key = entry.first.Scalar();
    if (object.contains(key))
      return fail(Fault::Invalid, "line {}: \"{}\" is given twice", entry.first.Mark().line + 1,
                  truncated(key, 100));
    object[key] = EBB_TRY(fromNode(entry.second));
  }
  if (!object.contains("<<")) return object;
  Json merged = std::move(object["<<"]);
  object.erase("<<");
  if (!merged.is_array()) merged = Json::array({std::move(merged)});
  for (const Json& defaults : merged) {
    if (!defaults.is_object())
      return fail(Fault::Invalid, "line {}: << needs a map to merge", map.Mark().line + 1);
    object.insert(defaults.begin(), defaults.end());
  }
  return object;
}

Result<Json> fromNode(const YAML::Node& node) {
  if (node.IsScalar()) return fromScalar(node);
  if (node.IsMap()) return fromMap(node);
  if (!node.IsSequence()) return Json();
  Json list = Json::array();
  for (const auto& item : node) list.push_back(EBB_TRY(fromNode(item)));
  return list;
}

bool needsQuotes(std::string_view text) {
  static const std::set<std::string> kWords{"true", "false", "yes", "no", "y", "n", "on", "off", "null"};
  return text.empty() || std::isalpha(static_cast<unsigned char>(text.front())) == 0 ||
         kWords.contains(lowercase(text)) || printable(text) != text;
}

void emitText(YAML::Emitter& out, std::string_view text) {
  if (needsQuotes(text)) out << YAML::DoubleQuoted;
  out << std::string(text);
}

void emit(YAML::Emitter& out, json::View value) {
  if (value.isObject()) {
    if (value.members().empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [key, member] : value.members()) {
      emitText(out, key);
      emit(out, member);
    }
    out << YAML::EndMap;
  } else if (value.isArray()) {
    if (value.items().empty()) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const json::View item : value.items()) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.isText()) {
    emitText(out, value.text());
  } else if (value) {
    out << value.serialized();
  } else {
    out << YAML::Null;
  }
}

}  // namespace

Result<json::Document> parse(std::string_view text) {
  EBB_TRY(check(text));
  try {
    const Json value = EBB_TRY(fromNode(YAML::Load(std::string(text))));
    return json::Document::of(json::dump(value));
  } catch (const YAML::Exception& error) {
    return fail(Fault::Invalid, "line {}: {}", error.mark.line + 1, error.msg);
  }
}

std::string dump(json::View value) {
  YAML::Emitter out;
  emit(out, value);
  return fmt::format("{}\n", out.c_str());
}

}  // namespace ebb::yaml
