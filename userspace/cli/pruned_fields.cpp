#include "cli/pruned_fields.h"

#include "base/decode.h"
#include "ebb/api/records.h"

namespace ebb::cli {
namespace {

template <class T>
void findPruned(json::View schema, const std::string& path, std::vector<std::string>& pruned) {
  if (!schema) return pruned.push_back(path);
  if constexpr (json::kIsA<T, std::optional> || json::kIsA<T, std::vector>) {
    findPruned<typename T::value_type>(json::kIsA<T, std::vector> ? schema["items"] : schema, path, pruned);
  } else if constexpr (requires(const T& value) { T::fields(value, [](const auto&...) {}); }) {
    const T blank{};
    T::fields(blank, [&]<class Member>(const char* key, const Member& /*value*/) {
      if constexpr (!std::is_same_v<Member, Meta>)
        findPruned<Member>(schema["properties"][key], fmt::format("{}.{}", path, key), pruned);
    });
  }
}

}  // namespace

// Every user may read the OpenAPI document, but not the CRDs.
Result<std::vector<std::string>> prunedFields(const kube::Client& client) {
  const auto document = EBB_TRY(client.getPath(fmt::format("/openapi/v3/apis/{}", kApiVersion)));
  const auto schemaOf = [&](const std::string& kind) {
    return document["components"]["schemas"]["io.ebbtrace.v1alpha1." + kind];
  };
  if (!schemaOf("PodTeardown") || !schemaOf("NodeTeardown") || !schemaOf("NodeTracer"))
    return fail(Fault::Unavailable, "the API server has not published the schemas yet");
  std::vector<std::string> pruned;
  findPruned<PodTeardown>(schemaOf("PodTeardown"), "PodTeardown", pruned);
  findPruned<NodeTeardown>(schemaOf("NodeTeardown"), "NodeTeardown", pruned);
  findPruned<NodeTracer>(schemaOf("NodeTracer"), "NodeTracer", pruned);
  return pruned;
}

}  // namespace ebb::cli
