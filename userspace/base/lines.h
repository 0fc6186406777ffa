// Splits a stream into lines. The stream may arrive in pieces of any size.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace ebb {

class LineSplitter {
 public:
  explicit LineSplitter(size_t longest) : longest_(longest) {}

  // Calls `each`, which returns a Result<>, for every line that `piece` completes, until one fails.
  Result<> feed(std::string_view piece, const auto& each) {
    while (!piece.empty()) {
      const size_t end = piece.find('\n');
      partial_ += piece.substr(0, end);
      if (partial_.size() > longest_)
        return fail(Fault::Invalid, "a line is over the limit of {} KiB", longest_ / 1024);
      if (end == std::string_view::npos) break;
      piece.remove_prefix(end + 1);
      Result<> result = each(std::string_view(partial_));
      partial_.clear();
      if (!result) return result;
    }
    return {};
  }

  // Returns the text after the last complete line.
  [[nodiscard]] std::string_view rest() const { return partial_; }

 private:
  size_t longest_;
  std::string partial_;
};

}  // namespace ebb
