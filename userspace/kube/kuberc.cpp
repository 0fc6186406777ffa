#include "kube/kuberc.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "base/yaml.h"

namespace ebb::kube {
namespace {

// Like kubectl, this does not resolve symbolic links.
std::filesystem::path locationOf(const std::string& program, std::string_view programPath) {
  for (const std::string_view directory :
       split(program.find('/') == std::string::npos ? programPath : "", ":")) {
    const std::filesystem::path path = std::filesystem::path(directory) / program;
    if (::access(path.c_str(), X_OK) == 0) return path.lexically_normal();
  }
  return std::filesystem::path(program).lexically_normal();
}

Result<> applyPolicy(json::View preferences, const std::string& program, std::string_view programPath) {
  if (preferences && !preferences.isObject()) return fail(Fault::Invalid, "it has no keys");
  const json::View policy = preferences["credentialPluginPolicy"];
  const json::View allowlist = preferences["credentialPluginAllowlist"];
  if (allowlist && policy.text() != "Allowlist")
    return fail(Fault::Invalid, "credentialPluginAllowlist needs credentialPluginPolicy: Allowlist");
  if (!policy || policy.text() == "AllowAll") return {};
  if (policy.text() != "DenyAll" && policy.text() != "Allowlist")
    return fail(Fault::Invalid, "credentialPluginPolicy must be AllowAll, DenyAll or Allowlist");
  // Kubernetes 1.36 renames `name` to `command`.
  const auto allows = [&](json::View entry) {
    const std::string allowed = entry[entry["command"] ? "command" : "name"].string();
    return locationOf(allowed, programPath) == locationOf(program, programPath);
  };
  if (std::ranges::any_of(allowlist.items(), allows)) return {};
  return fail(Fault::Invalid, "credentialPluginPolicy {} forbids the exec plugin {}", policy.text(), program);
}

}  // namespace

Result<> checkPluginPolicy(const ConfigSources& sources, const std::string& program) {
  if (sources.kuberc == "off") return {};
  const std::string file = sources.kuberc.empty() ? sources.home + "/.kube/kuberc" : sources.kuberc;
  const auto text = readFile(file);
  if (!text) return sources.kuberc.empty() ? orGone(text) : text.error();
  const auto document = yaml::parse(*text);
  const Result<> allowed =
      document ? applyPolicy(document->root(), program, sources.programPath) : document.error();
  return allowed ? allowed : allowed.error().within(file);
}

}  // namespace ebb::kube
