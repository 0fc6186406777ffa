// Holds a string that is nearly always empty in one pointer, which is a quarter of the size of a std::string.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>

namespace ebb {

class BoxedString {
 public:
  using Unpacked = std::string;

  BoxedString() = default;
  BoxedString(const std::convertible_to<std::string_view> auto& text) {
    if (!std::string_view(text).empty()) text_ = std::make_unique<const std::string>(text);
  }
  BoxedString(const BoxedString& other) : BoxedString(other.unpacked()) {}
  BoxedString(BoxedString&&) = default;
  BoxedString& operator=(const BoxedString& other) { return *this = BoxedString(other); }
  BoxedString& operator=(BoxedString&&) = default;
  ~BoxedString() = default;

  [[nodiscard]] bool empty() const { return !text_; }
  [[nodiscard]] const std::string& unpacked() const {
    static const std::string kEmpty;
    return text_ ? *text_ : kEmpty;
  }

  bool operator==(std::string_view text) const { return unpacked() == text; }

 private:
  std::unique_ptr<const std::string> text_;
};

}  // namespace ebb
