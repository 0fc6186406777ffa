#include "kube/resource.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include "base/handle.h"

namespace ebb::kube {

std::string Resource::path(const std::string& ns) const {
  return fmt::format("/{}/{}{}/{}", group.empty() ? "api" : "apis", apiVersion(),
                     ns.empty() ? "" : "/namespaces/" + urlEncoded(ns), plural);
}

std::string Ref::path() const {
  return fmt::format("{}/{}{}", resource.path(ns), urlEncoded(name),
                     subresource.empty() ? "" : "/" + subresource);
}

std::string Query::pathAndSelectors() const {
  std::string text = resource.path(ns) + "?";
  if (!labels.empty()) text += "labelSelector=" + urlEncoded(labels) + "&";
  if (!fields.empty()) text += "fieldSelector=" + urlEncoded(fields) + "&";
  return text;
}

std::string Query::accept(std::string_view partialKind) const {
  if (!metadataOnly) return "application/json";
  return fmt::format("application/json;as={};g=meta.k8s.io;v=v1,application/json", partialKind);
}

std::string fieldIs(std::string_view field, std::string_view value) {
  std::string term = fmt::format("{}=", field);
  for (const char c : value) {
    if (c == '\\' || c == ',' || c == '=') term += '\\';
    term += c;
  }
  return term;
}

std::string urlEncoded(std::string_view text) {
  if (text.empty()) return {};
  return Handle<char, curl_free>(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))).get();
}

std::string urlDecoded(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const Handle<char, curl_free> bytes(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size));
  return {bytes.get(), static_cast<size_t>(size)};
}

}  // namespace ebb::kube
