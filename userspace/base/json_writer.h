// The two outputs of json::write. Writing text is several times faster than building a Json value first.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace ebb::json {

// The caller is responsible for the nesting. The writer adds the commas.
class Writer {
 public:
  void open(char bracket) { token({&bracket, 1}); }
  void close(char bracket) { out_ += bracket; }
  Writer& key(std::string_view name);

  // Bytes that are not UTF-8 become U+FFFD.
  void text(std::string_view value);
  void null() { token("null"); }

  template <class T>
  void scalar(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      token(value ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      token(std::to_string(value));
    } else {
      real(value);
    }
  }

  [[nodiscard]] size_t size() const { return out_.size(); }
  std::string take() { return std::move(out_); }

 private:
  void token(std::string_view text);
  void real(double value);

  std::string out_;
};

// Takes the same calls as a Writer, and builds the value in `root`.
class Builder {
 public:
  explicit Builder(Json& root) : member_(&root) {}

  void open(char bracket);
  void close(char /*bracket*/) { open_.pop_back(); }
  Builder& key(std::string_view name);
  void text(std::string_view value);
  void null() { next(); }
  void scalar(auto value) { next() = value; }

 private:
  Json& next();

  Json* member_;
  std::vector<Json*> open_;
};

}  // namespace ebb::json
