#include "controller/colocation/model/schema.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "kube/quantity.h"

namespace ebb::colocation::schema {
namespace {

constexpr size_t kMaxItems = 10'000;
constexpr size_t kMaxInheritedBytes = 8 * kMiB;

// Uses nlohmann's parser because only it reports the position of an error, which it does by throwing.
Result<Json> parseWithPosition(std::string_view text) {
  if (text.size() > kMiB) return fail(Fault::Invalid, "it is over the limit of 1 MiB");
  if (!json::isUtf8(text)) return fail(Fault::Invalid, "it is not UTF-8 text; save the file as UTF-8");
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return fail(Fault::Invalid, "{}; it must be JSON, with no comments or trailing commas",
                truncated(printable(what.substr(what.find("] ") + 2)), 300));
  }
}

// Limits memory use, because each per-node entry is stored with a copy of the cluster's settings.
Result<> checkInheritance(Json settings) {
  for (const char* list : {"nodeConfigs", "nodeStrategies"}) {
    const size_t entries = settings.contains(list) ? settings[list].size() : 0;
    settings.erase(list);
    if (entries > 0 && entries * json::dump(settings).size() > kMaxInheritedBytes) {
      return fail(Fault::Invalid, "the {} entries of {} would inherit over {} MiB of settings in all",
                  entries, list, kMaxInheritedBytes / kMiB);
    }
  }
  return {};
}

Error mustBe(const std::string& path, std::string_view wanted, const Json& value) {
  return fail(
      Fault::Invalid, "{} must be {}, not {}", path.empty() ? "the value" : path, wanted,
      value.is_structured() ? fmt::format("an {}", value.type_name()) : truncated(json::dump(value), 60));
}

bool isInteger(const Json& value) {
  return value.is_number_integer() &&
         (!value.is_number_unsigned() || value.get<uint64_t>() <= static_cast<uint64_t>(Field().most));
}

std::string textOf(const Json& value) {
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  return value.is_number() ? value.dump() : "";
}

// Describes the expected type, or returns empty text if `value` has that type.
std::string_view expectation(Type type, const Json& value) {
  const auto unless = [](bool fits, std::string_view wanted) { return fits ? "" : wanted; };
  switch (type) {
    case Type::Flag:
      return unless(value.is_boolean(), "true or false");
    case Type::Integer:
      return unless(isInteger(value), "a whole number");
    case Type::Fraction:
      return unless(value.is_number(), "a number");
    case Type::Text:
    case Type::Name:
      return unless(value.is_string(), "a string");
    case Type::Quantity:
      return unless(kube::parseUnits(textOf(value)).has_value(), "a quantity such as 500M");
    case Type::IntegerOrText:
      return unless(isInteger(value) || value.is_string(), "a whole number or a string");
    case Type::Period:
      return unless(parseDuration(textOf(value)).value_or(0s) >= 1s, "a duration of at least 1s, such as 5m");
    case Type::Object:
      return unless(value.is_object(), "an object");
    case Type::Unused:
      break;
  }
  return "";
}

// Describes the allowed values, or returns empty text if `value` is allowed. `value` must have the field's
// type.
std::string allowance(const Field& field, const Json& value) {
  if (field.type == Type::Fraction && value <= 0) return "above 0";
  if (field.type == Type::Integer &&
      (value.get<int64_t>() < field.least || value.get<int64_t>() > field.most)) {
    return field.most == Field().most ? fmt::format("at least {}", field.least)
                                      : fmt::format("from {} to {}", field.least, field.most);
  }
  if (!field.choices.empty() && std::ranges::count(field.choices, value.get<std::string>()) == 0)
    return "one of " + join(field.choices, ", ");
  return "";
}

const Field* fieldNamed(const Fields& fields, std::string_view name) {
  const auto found =
      std::ranges::find(fields, lowercase(name), [](const Field& each) { return lowercase(each.name); });
  return found == fields.end() ? nullptr : &*found;
}

std::string pathTo(std::string_view parent, std::string_view name) {
  return parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name);
}

// Returns the path of the first field with this name in `fields` or below them, or empty text.
std::string locate(const Fields& fields, std::string_view name) {
  if (const Field* field = fieldNamed(fields, name)) return std::string(field->name);
  for (const Field& field : fields) {
    if (const std::string rest = locate(field.members, name); !rest.empty())
      return fmt::format("{}{}.{}", field.name, field.count == Count::List ? "[]" : "", rest);
  }
  return "";
}

std::string describeUnknown(const Fields& fields, const std::string& path, std::string_view name) {
  // The name may be right, but written one or more levels too high.
  std::string nearest = locate(fields, name);
  if (nearest.empty()) {
    std::vector<std::string> names;
    names.reserve(fields.size());
    for (const Field& field : fields) names.emplace_back(field.name);
    nearest = nearestName(name, names);
  }
  // Quotes show a name that is empty or has spaces.
  const bool plain = !name.empty() && name.find(' ') == std::string_view::npos;
  const std::string shown = truncated(printable(name), 60);
  return fmt::format("{} is unknown and is ignored; {}", pathTo(path, plain ? shown : '"' + shown + '"'),
                     nearest.empty() ? path + " has no fields" : "the nearest known field is " + nearest);
}

class Reader {
 public:
  Result<Json> members(const Fields& fields, const Json& value, const std::string& path) {
    if (!value.is_object()) return mustBe(path, "an object", value);
    Json known = Json::object();
    for (const auto& member : value.items()) {
      const Field* field = fieldNamed(fields, member.key());
      if (field == nullptr && unknown.size() < kMaxUnknownNames)
        unknown.push_back(describeUnknown(fields, path, member.key()));
      if (field == nullptr || field->type == Type::Unused || member.value().is_null()) continue;
      Json read = EBB_TRY(all(*field, member.value(), pathTo(path, field->name)));
      if (!read.is_null()) known[std::string(field->name)] = std::move(read);
    }
    return known;
  }

  std::vector<std::string> outOfRange;
  std::vector<std::string> unknown;

 private:
  // Returns null if the field counts as unset.
  Result<Json> all(const Field& field, const Json& value, const std::string& path) {
    if (field.count == Count::One) return one(field, value, path);
    const bool list = field.count == Count::List;
    if (list ? !value.is_array() : !value.is_object())
      return mustBe(path, list ? "a list" : "an object", value);
    if (value.size() > kMaxItems)
      return fail(Fault::Invalid, "{} is over the limit of {} entries", path, kMaxItems);
    Json items;
    for (const auto& item : value.items()) {
      Json read = EBB_TRY(one(field, item.value(), fmt::format("{}[{}]", path, truncated(item.key(), 60))));
      (list ? items.emplace_back() : items[item.key()]) = std::move(read);
    }
    return items;
  }

  Result<Json> one(const Field& field, const Json& value, const std::string& path) {
    if (const std::string_view wanted = expectation(field.type, value); !wanted.empty())
      return mustBe(path, wanted, value);
    if (const std::string allowed = allowance(field, value); !allowed.empty())
      outOfRange.push_back(mustBe(path, allowed, value).message);
    if (field.type == Type::Object) return members(field.members, value, path);
    if (field.type == Type::Quantity) return Json(textOf(value));
    if (field.type == Type::Period) return Json(formatPeriod(parseDuration(textOf(value)).value_or(0s)));
    return field.type == Type::Name && textOf(value).empty() ? Json() : value;
  }
};

}  // namespace

Field field(std::string_view name, Type type, Count count) { return {name, type, count}; }

Field integer(std::string_view name, int64_t least, int64_t most) {
  return {name, Type::Integer, Count::One, least, most};
}

Field percent(std::string_view name) { return integer(name, 0, 100); }

Field choice(std::string_view name, std::vector<std::string> choices) {
  Field made = field(name, Type::Text);
  made.choices = std::move(choices);
  return made;
}

Field object(std::string_view name, Fields members, Count count) {
  Field made = field(name, Type::Object, count);
  made.members = std::move(members);
  return made;
}

Field perNode(std::string_view name, Fields members) {
  const Fields expression{field("key", Type::Text), field("operator", Type::Text),
                          field("values", Type::Text, Count::List)};
  members.push_back(field("name", Type::Unused));
  members.push_back(object("nodeSelector", {field("matchLabels", Type::Text, Count::Map),
                                            object("matchExpressions", expression, Count::List)}));
  return object(name, std::move(members), Count::List);
}

Result<Reading> read(std::string_view text, const Fields& fields) {
  const Json value = EBB_TRY(parseWithPosition(text));
  Reader reader;
  const Json known = value.is_null() ? Json::object() : EBB_TRY(reader.members(fields, value, ""));
  EBB_TRY(checkInheritance(known));
  json::Document document = EBB_TRY(json::Document::of(json::dump(known)));
  return Reading{std::move(document), std::move(reader.outOfRange), std::move(reader.unknown)};
}

Result<Reading> readStrictly(std::string_view text, const Fields& fields) {
  Reading reading = EBB_TRY(read(text, fields));
  if (!reading.outOfRange.empty()) return Error{Fault::Invalid, reading.outOfRange.front()};
  return reading;
}

std::string formatPeriod(Duration period) {
  const int64_t seconds = period / 1s;
  if (period < 1min) return fmt::format("{}s", seconds);
  if (period < 1h) return fmt::format("{}m{}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace ebb::colocation::schema
