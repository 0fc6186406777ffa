#include "kube/config.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include <yaml-cpp/binary.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "base/yaml.h"
#include "kube/kuberc.h"

namespace ebb::kube {
namespace {

using json::View;

// Holds a cluster, user or context, and the file that it came from.
struct Entry {
  View body;
  std::string file;

  [[nodiscard]] std::string resolve(const std::string& path) const {
    return path.empty() ? path : (std::filesystem::absolute(file).parent_path() / path).string();
  }
};

// Merges several kubeconfig files. The first file that defines a name supplies that whole entry.
class Kubeconfig {
 public:
  Result<> add(const std::string& file) {
    auto document = yaml::parse(EBB_TRY(readFile(file)));
    if (!document) return document.error().within(file);
    const View root = document->root();
    if (root && !root.isObject()) return fail(Fault::Invalid, "{} is not a kubeconfig: it has no keys", file);
    if (currentContext_.empty()) currentContext_ = scalar(root["current-context"]);
    for (const std::string kind : {"cluster", "user", "context"}) {
      for (const View item : root[kind + "s"].items()) {
        entries_.try_emplace({kind, scalar(item["name"])}, Entry{item[kind], file});
      }
    }
    documents_.push_back(std::move(*document));
    files_.push_back(file);
    return {};
  }

  [[nodiscard]] bool empty() const { return files_.empty(); }

  Result<Entry> find(const std::string& kind, const std::string& name) const {
    const auto found = entries_.find({kind, name});
    if (found != entries_.end()) return found->second;
    return fail(Fault::Invalid, "{} has no {} \"{}\"; see `kubectl config view`", join(files_, ":"), kind,
                name);
  }

  Result<Entry> context(const std::string& chosen) const {
    if (chosen.empty() && currentContext_.empty()) {
      return fail(Fault::Invalid, "{} sets no current-context; name one with --context", join(files_, ":"));
    }
    return find("context", chosen.empty() ? currentContext_ : chosen);
  }

  // YAML parses `name: 1` as a number, so convert such values back to text.
  static std::string scalar(View value) {
    return !value || value.isText() ? value.string() : value.serialized();
  }

 private:
  std::vector<json::Document> documents_;
  std::vector<std::string> files_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;
  std::string currentContext_;
};

// kubectl reads YAML 1.1, in which yes, y and on also mean true.
bool saysYes(View flag) {
  const std::string word = lowercase(flag.text());
  return flag.isTrue() || word == "yes" || word == "y" || word == "on";
}

Result<Material> readPem(const Entry& entry, const std::string& key) {
  const std::string encoded = entry.body[key + "-data"].string();
  if (encoded.empty()) return Material{.path = entry.resolve(entry.body[key].string())};
  // yaml-cpp 0.7 reads out of bounds at a byte that is not ASCII, and drops a last, partial group.
  const auto symbols = std::ranges::count_if(encoded, [](unsigned char c) { return std::isspace(c) == 0; });
  const bool ascii = std::ranges::all_of(encoded, [](unsigned char c) { return c < 0x80U; });
  const auto bytes = ascii && symbols % 4 == 0 ? YAML::DecodeBase64(encoded) : std::vector<unsigned char>();
  if (bytes.empty())
    return fail(Fault::Invalid, "{}: {}-data is not base64, or is cut short", entry.file, key);
  return Material{.data = {bytes.begin(), bytes.end()}};
}

Json clusterInfo(const Config& config, View cluster) {
  Json info{{"server", config.server}, {"insecure-skip-tls-verify", config.insecure}};
  if (!config.tlsServerName.empty()) info["tls-server-name"] = config.tlsServerName;
  if (!config.proxyUrl.empty()) info["proxy-url"] = config.proxyUrl;
  const std::string pem = readFile(config.authority.path).value_or(config.authority.data);
  const std::vector<unsigned char> bytes(pem.begin(), pem.end());
  if (!bytes.empty()) info["certificate-authority-data"] = YAML::EncodeBase64(bytes.data(), bytes.size());
  for (const View extension : cluster["extensions"].items()) {
    if (extension["name"].text() == "client.authentication.k8s.io/exec")
      info["config"] = extension["extension"].toJson();
  }
  return info;
}

Result<ExecPlugin> readPlugin(const Entry& user, const Config& config, View cluster) {
  const View exec = user.body["exec"];
  const std::string program = exec["command"].string();
  if (program.empty()) return fail(Fault::Invalid, "{}: the exec plugin has no command", user.file);
  Invocation command{.arguments = {program.find('/') == std::string::npos ? program : user.resolve(program)}};
  for (const View argument : exec["args"].items()) command.arguments.push_back(Kubeconfig::scalar(argument));
  for (const View variable : exec["env"].items()) {
    command.environment.push_back(variable["name"].string() + "=" + Kubeconfig::scalar(variable["value"]));
  }

  const std::string_view mode = exec["interactiveMode"].text();
  command.interactive = mode != "Never" && ::isatty(STDIN_FILENO) == 1;
  if (mode == "Always" && !command.interactive) {
    return fail(Fault::Invalid, "{}: the exec plugin {} needs a terminal (interactiveMode: Always)",
                user.file, program);
  }
  Json info{{"apiVersion", exec["apiVersion"].text()},
            {"kind", "ExecCredential"},
            {"spec", {{"interactive", command.interactive}}}};
  if (saysYes(exec["provideClusterInfo"])) info["spec"]["cluster"] = clusterInfo(config, cluster);
  command.environment.push_back("KUBERNETES_EXEC_INFO=" + json::dump(info));
  return ExecPlugin{std::move(command), exec["installHint"].string()};
}

Result<> readUser(const Entry& user, View cluster, Config& config) {
  for (const char* key : {"auth-provider", "username", "as-user-extra"}) {
    if (user.body[key]) {
      return fail(Fault::Invalid, "{}: {} is not supported; use a token, a certificate or an exec plugin",
                  user.file, key);
    }
  }
  config.token = {Kubeconfig::scalar(user.body["token"]), user.resolve(user.body["tokenFile"].string())};
  config.certificate = EBB_TRY(readPem(user, "client-certificate"));
  config.key = EBB_TRY(readPem(user, "client-key"));
  if (user.body["exec"]) config.plugin = EBB_TRY(readPlugin(user, config, cluster));

  const auto impersonate = [&](std::string_view header, View value) {
    if (!value.text().empty())
      config.headers.push_back(fmt::format("Impersonate-{}: {}", header, printable(value.text())));
  };
  impersonate("User", user.body["as"]);
  impersonate("Uid", user.body["as-uid"]);
  for (const View group : user.body["as-groups"].items()) impersonate("Group", group);
  return {};
}

Result<Config> fromKubeconfig(const Kubeconfig& kubeconfig, const std::string& chosenContext) {
  const Entry context = EBB_TRY(kubeconfig.context(chosenContext));
  const Entry cluster = EBB_TRY(kubeconfig.find("cluster", Kubeconfig::scalar(context.body["cluster"])));
  Config config{.server = std::string(trimmed(cluster.body["server"].text())),
                .tlsServerName = cluster.body["tls-server-name"].string(),
                .proxyUrl = cluster.body["proxy-url"].string(),
                .insecure = saysYes(cluster.body["insecure-skip-tls-verify"])};
  // This is outside the initializer above, because GCC leaks the earlier members if EBB_TRY returns from
  // inside one.
  config.authority = EBB_TRY(readPem(cluster, "certificate-authority"));
  while (config.server.ends_with('/')) config.server.pop_back();
  if (config.server.empty())
    return fail(Fault::Invalid, "{}: the context's cluster has no server", cluster.file);
  if (config.server.find("://") == std::string::npos) config.server.insert(0, "https://");
  if (const std::string ns = Kubeconfig::scalar(context.body["namespace"]); !ns.empty()) config.ns = ns;
  if (const std::string user = Kubeconfig::scalar(context.body["user"]); !user.empty()) {
    EBB_TRY(readUser(EBB_TRY(kubeconfig.find("user", user)), cluster.body, config));
  }
  return config;
}

Config inCluster(const ConfigSources& sources) {
  const bool ipv6 = sources.serviceHost.find(':') != std::string::npos;
  const std::string host = ipv6 ? "[" + sources.serviceHost + "]" : sources.serviceHost;
  return {.server = fmt::format("https://{}:{}", host, sources.servicePort),
          .authority = {.path = sources.serviceAccount + "/ca.crt"},
          .token = {.path = sources.serviceAccount + "/token"},
          .ns = std::string(trimmed(readFile(sources.serviceAccount + "/namespace").value_or("default")))};
}

}  // namespace

Result<Config> loadConfig(const ConfigSources& sources) {
  Kubeconfig kubeconfig;
  const std::string searchPath =
      sources.searchPath.empty() ? sources.home + "/.kube/config" : sources.searchPath;
  if (!sources.kubeconfig.empty()) {
    EBB_TRY(kubeconfig.add(sources.kubeconfig));
  } else {
    for (const std::string_view file : split(searchPath, ":"))
      EBB_TRY(orGone(kubeconfig.add(std::string(file))));
  }
  if (!kubeconfig.empty()) {
    Config config = EBB_TRY(fromKubeconfig(kubeconfig, sources.context));
    // A token makes the plugin unnecessary.
    if (config.plugin && config.token.data.empty())
      EBB_TRY(checkPluginPolicy(sources, config.plugin->command.arguments.front()));
    return config;
  }
  if (!sources.serviceHost.empty() && sources.context.empty()) return inCluster(sources);
  return fail(Fault::Invalid, "no cluster is configured: {} does not exist; set KUBECONFIG or --kubeconfig",
              searchPath);
}

}  // namespace ebb::kube
