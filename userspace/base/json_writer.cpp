#include "base/json_writer.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace ebb::json {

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

}  // namespace ebb::json
