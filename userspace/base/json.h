// Reads and writes JSON. Reading uses simdjson, which is ten times faster than nlohmann. Writing uses
// nlohmann, whose values are easier to build. Code that only reads needs neither library's header.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/result.h"

namespace ebb {

using Json = nlohmann::json;

namespace json {

inline constexpr size_t kMaxDepth = 128;

// A view points to a value in a parsed document. A missing value, or one of another type, gives an absent
// view or an empty result, so a chain of lookups needs no checks in between.
class View {
 public:
  View() = default;

  // Returns true if the value is present and not null.
  explicit operator bool() const;
  View operator[](std::string_view key) const;

  [[nodiscard]] bool isText() const;
  [[nodiscard]] bool isObject() const;
  [[nodiscard]] bool isArray() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::string string() const { return std::string(text()); }
  [[nodiscard]] std::optional<int64_t> integer() const;
  [[nodiscard]] std::optional<uint64_t> unsignedInteger() const;
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] bool isTrue() const { return boolean().value_or(false); }
  [[nodiscard]] std::vector<View> items() const;
  [[nodiscard]] std::vector<std::pair<std::string_view, View>> members() const;

  [[nodiscard]] std::string serialized() const;
  [[nodiscard]] Json toJson() const;

 private:
  friend struct Access;
  std::array<uintptr_t, 2> element_{};
};

// A document owns the memory that its views point to. Parsing again reuses the memory and invalidates the
// views.
class Document {
 public:
  Document();
  Document(const Document&) = delete;
  Document(Document&&) noexcept;
  Document& operator=(const Document&) = delete;
  Document& operator=(Document&&) noexcept;
  ~Document();

  static Result<Document> of(std::string_view text);
  Result<View> parse(std::string_view text);

  [[nodiscard]] View root() const { return root_; }
  View operator[](std::string_view key) const { return root_[key]; }

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  View root_;
};

// This never fails. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value, int indent = -1);

bool isUtf8(std::string_view text);

}  // namespace json
}  // namespace ebb
