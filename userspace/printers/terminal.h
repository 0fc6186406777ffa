// Formats text for a terminal or a pipe. Control characters are escaped, so that a name from the cluster
// cannot move the cursor or forge a line.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ebb::printers {

enum class Style : uint8_t { Plain, Bold, Dim, Red, Yellow, Green, Blue };

struct Span {
  Span(std::string words, Style look = Style::Plain) : text(std::move(words)), style(look) {}
  Span(const char* words, Style look = Style::Plain) : text(words), style(look) {}

  std::string text;
  Style style;
};

using Row = std::vector<Span>;

class Page {
 public:
  // `fancy` allows colour and block characters. A `width` of 0 turns off wrapping, for a pipe.
  Page(bool fancy, size_t width) : fancy_(fancy), width_(width) {}

  // The page is fancy on a terminal, unless NO_COLOR is set or TERM is dumb.
  static Page forStandardOutput();

  void line(const Row& spans = {});

  // Adds "  label  text". Wrapped lines are indented to the start of the text.
  void labelled(std::string_view label, std::string_view text);

  // Adds a table. Each column is as wide as its widest cell, and columns are two spaces apart.
  void table(const std::vector<Row>& rows, std::string_view indent = "");

  [[nodiscard]] bool fancy() const { return fancy_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  bool fancy_;
  size_t width_;
  std::string text_;
};

}  // namespace ebb::printers
