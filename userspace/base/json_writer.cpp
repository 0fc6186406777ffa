#include "base/json_writer.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace ebb::json {
namespace {

std::string asUtf8(std::string_view text) {
  return isUtf8(text) ? std::string(text) : Json::parse(dump(Json(text))).get<std::string>();
}

}  // namespace

void Writer::token(std::string_view text) {
  if (!out_.empty() && out_.back() != '{' && out_.back() != '[' && out_.back() != ':') out_ += ',';
  out_ += text;
}

Writer& Writer::key(std::string_view name) {
  text(name);
  out_ += ':';
  return *this;
}

void Writer::text(std::string_view value) {
  const auto isPlain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(value, isPlain)) return token(dump(Json(value)));
  token("\"");
  out_ += value;
  out_ += '"';
}

void Writer::real(double value) { token(dump(Json(value))); }

Json& Builder::next() {
  return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
}

void Builder::open(char bracket) {
  open_.push_back(&(next() = bracket == '[' ? Json::array() : Json::object()));
}

Builder& Builder::key(std::string_view name) {
  member_ = &(*open_.back())[asUtf8(name)];
  return *this;
}

void Builder::text(std::string_view value) { next() = asUtf8(value); }

}  // namespace ebb::json
