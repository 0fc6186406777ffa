// Builds the API paths of resources, objects and lists.
#pragma once

#include <string>
#include <string_view>

namespace ebb::kube {

struct Resource {
  std::string group;
  std::string version;
  std::string plural;
  std::string kind;

  [[nodiscard]] std::string apiVersion() const { return group.empty() ? version : group + "/" + version; }
  [[nodiscard]] std::string path(const std::string& ns) const;
};

// Identifies one object.
struct Ref {
  Resource resource;
  std::string name;
  std::string ns;
  std::string subresource;

  [[nodiscard]] std::string path() const;
};

// Selects a set of objects.
struct Query {
  Resource resource;
  std::string ns;
  std::string labels;
  std::string fields;
  bool metadataOnly = false;
  // Lists Pods or Nodes as protobuf. They then have only the fields in protobuf_schema.h.
  bool protobuf = false;
  // Lists from the server's watch cache, as client-go's informers do. The result can lag, as a watch can.
  bool cached = false;

  // The result ends with "?" or "&", so that the caller can append a parameter.
  [[nodiscard]] std::string pathAndSelectors() const;
  [[nodiscard]] std::string accept(std::string_view partialKind) const;
};

// Returns "field=value" for Query::fields, with the value escaped.
std::string fieldIs(std::string_view field, std::string_view value);

std::string urlEncoded(std::string_view text);
std::string urlDecoded(std::string_view text);

}  // namespace ebb::kube
