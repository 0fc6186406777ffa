// Writes a record whether or not the API already has it.
#include <nlohmann/json.hpp>

#include "kube/records.h"

namespace ebb::kube {
namespace {

Result<std::string> versionOf(const Result<json::Document>& reply) {
  if (!reply) return reply.error();
  return (*reply)["metadata"]["resourceVersion"].string();
}

// The object's own metadata comes before its spec and its status.
std::string withVersion(std::string object, const std::string& version) {
  constexpr std::string_view kMetadata = R"("metadata":{)";
  return object.insert(object.find(kMetadata) + kMetadata.size(),
                       fmt::format(R"("resourceVersion":{},)", json::dump(version)));
}

}  // namespace

Result<std::string> overwrite(const Client& client, const Ref& ref, const std::string& object,
                              const Expected& expected, const std::function<bool(json::View)>& keep) {
  const auto create = [&] { return client.document({"POST", ref.resource.path(""), object}, ref.resource); };
  if (!expected.exists || !expected.version.empty()) {
    const auto written =
        expected.exists
            ? client.document({"PUT", ref.path(), withVersion(object, expected.version)}, ref.resource)
            : create();
    if (!written.failedWith(Fault::Conflict) && !written.failedWith(Fault::NotFound))
      return versionOf(written);
  }
  const auto current = client.get(ref);
  if (current.failedWith(Fault::NotFound)) return versionOf(create());
  if (current && keep && keep(current->root())) return versionOf(current);
  Json merged = Json::parse(object, nullptr, /*allow_exceptions=*/false);
  merged["metadata"]["resourceVersion"] = EBB_TRY(versionOf(current));
  if (const json::View exported = (*current)["metadata"]["labels"][kExportedLabel])
    merged["metadata"]["labels"][kExportedLabel] = exported.text();
  return versionOf(client.replace(ref, merged));
}

}  // namespace ebb::kube
