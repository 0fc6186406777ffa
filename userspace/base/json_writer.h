// Writes JSON straight to text, which is several times faster than building a Json value first.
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

  // Writes a member, and takes it back if its value is null or empty text.
  void unlessEmpty(std::string_view name, const auto& writeValue) {
    const size_t start = size();
    const size_t valueStart = key(name).size();
    writeValue();
    const std::string_view value = std::string_view(out_).substr(valueStart);
    if (value == "null" || value == R"("")") out_.resize(start);
  }

  [[nodiscard]] size_t size() const { return out_.size(); }
  std::string take() { return std::move(out_); }

 private:
  void token(std::string_view text);
  void real(double value);

  std::string out_;
};

}  // namespace ebb::json
