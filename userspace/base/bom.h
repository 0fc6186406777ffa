// Removes the UTF-8 byte order mark that some editors put at the start of a file.
#pragma once

#include <string_view>

namespace ebb {

inline std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

}  // namespace ebb
