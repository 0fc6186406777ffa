// Writes a record whether or not the API already has it.
#include <nlohmann/json.hpp>

#include "kube/records.h"

namespace ebb::kube {
namespace {

Result<std::string> versionOf(const Result<json::Document>& reply) {
  if (!reply) return reply.error();
  return (*reply)["metadata"]["resourceVersion"].string();
}

}  // namespace

Result<std::string> overwrite(const Client& client, const Resource& resource, Json object,
                              bool probablyExists, const std::function<bool(json::View)>& keep) {
  const Ref ref{resource, object["metadata"]["name"].get<std::string>()};
  const bool versioned = object["metadata"].contains("resourceVersion");
  if (versioned || !probablyExists) {
    const auto written = versioned ? client.replace(ref, object) : client.create(resource, object);
    if (!written.failedWith(Fault::Conflict) && !written.failedWith(Fault::NotFound))
      return versionOf(written);
  }
  const auto current = client.get(ref);
  if (current.failedWith(Fault::NotFound)) {
    object["metadata"].erase("resourceVersion");
    return versionOf(client.create(resource, object));
  }
  if (current && keep && keep(current->root())) return versionOf(current);
  object["metadata"]["resourceVersion"] = EBB_TRY(versionOf(current));
  if (const json::View exported = (*current)["metadata"]["labels"][kExportedLabel])
    object["metadata"]["labels"][kExportedLabel] = exported.text();
  return versionOf(client.replace(ref, object));
}

}  // namespace ebb::kube
