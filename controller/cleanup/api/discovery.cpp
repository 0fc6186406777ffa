#include "controller/cleanup/api/discovery.h"

#include <algorithm>

#include "base/decode.h"

namespace ebb::cleanup {
namespace {

bool describes(json::View resource, const Rule& rule) {
  const std::string_view plural = resource["name"].text();
  const std::string wanted = lowercase(rule.kind);
  return plural.find('/') == std::string_view::npos &&
         (wanted == plural || wanted == lowercase(resource["kind"].text()));
}

Result<kube::Query> queryFor(const Rule& rule, const std::string& version, json::View resource) {
  const std::string kind = resource["kind"].string();
  const bool namespaced = resource["namespaced"].isTrue();
  if (!namespaced && !rule.ns.empty())
    return fail(Fault::Invalid, "{}: a {} has no namespace; remove that key", rule.origin, kind);
  // Such a rule would delete every object of the kind, in any namespace, that is not named after a Node.
  if (namespaced && rule.ns.empty() && rule.source == Rule::Source::Name && rule.action == Action::Delete)
    return fail(Fault::Invalid, "{}: a rule that deletes a {} by its name needs a namespace", rule.origin,
                kind);
  if (std::ranges::count(json::decode<std::vector<std::string>>(resource["verbs"]), "list") == 0)
    return fail(Fault::Invalid, "{}: a {} cannot be listed", rule.origin, kind);
  return kube::Query{.resource = {rule.group, version, resource["name"].string(), kind},
                     .ns = rule.ns,
                     .labels = rule.source == Rule::Source::Label ? rule.key : "",
                     .metadataOnly = rule.source == Rule::Source::Name || rule.source == Rule::Source::Label};
}

}  // namespace

Result<kube::Query> Discovery::find(const Rule& rule) {
  for (const std::string& version : EBB_TRY(versionsOf(rule.group))) {
    if (!rule.version.empty() && rule.version != version) continue;
    const json::View list = EBB_TRY(
        read(rule.group.empty() ? "/api/" + version : fmt::format("/apis/{}/{}", rule.group, version)));
    for (const json::View resource : list["resources"].items()) {
      if (describes(resource, rule)) return queryFor(rule, version, resource);
    }
  }
  if (rule.group.empty()) return fail(Fault::Invalid, "{}: the core group has no {}", rule.origin, rule.kind);
  return fail(Fault::UnknownKind, "the cluster has no {} in {}{}{}", rule.kind, rule.group,
              rule.version.empty() ? "" : "/", rule.version);
}

Result<json::View> Discovery::read(const std::string& path) {
  if (!replies_.contains(path)) replies_.emplace(path, EBB_TRY(client_.getPath(path)));
  return replies_.at(path).root();
}

// Returns the versions in the API server's order of preference.
Result<std::vector<std::string>> Discovery::versionsOf(const std::string& group) {
  if (group.empty()) return std::vector<std::string>{"v1"};
  const auto groups = read("/apis");
  if (groups.failedWith(Fault::UnknownKind) || (groups && !(*groups)["groups"].isArray()))
    return fail(Fault::Unavailable, "the API server does not list its groups");
  if (!groups) return groups.error();
  std::vector<std::string> versions;
  for (const json::View each : (*groups)["groups"].items()) {
    if (each["name"].text() != group) continue;
    for (const json::View version : each["versions"].items()) versions.push_back(version["version"].string());
  }
  return versions;
}

}  // namespace ebb::cleanup
