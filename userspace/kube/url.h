// Reads and changes the parts of a URL with libcurl's parser.
#pragma once

#include <string>

#include <curl/curl.h>

#include "base/handle.h"

namespace ebb::kube {

class Url {
 public:
  explicit Url(const std::string& text) { set(CURLUPART_URL, text); }

  void set(CURLUPart part, const std::string& text) { curl_url_set(url_.get(), part, text.c_str(), 0); }

  // Returns empty text if the part is absent or the URL is invalid.
  [[nodiscard]] std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(url_.get(), part, &text, flags);
    return text == nullptr ? "" : Handle<char, curl_free>(text).get();
  }

 private:
  Handle<CURLU, curl_url_cleanup> url_{curl_url()};
};

}  // namespace ebb::kube
