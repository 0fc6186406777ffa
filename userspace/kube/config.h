// Loads the cluster's address and credentials in the same way as kubectl.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/json.h"
#include "base/process.h"

namespace ebb::kube {

// Holds a certificate, key or token, either inline or as the path of a file that is read again periodically.
struct Material {
  std::string data;
  std::string path;
};

struct ExecPlugin {
  Invocation command;
  std::string installHint;
};

struct Config {
  std::string server;
  std::string tlsServerName;
  std::string proxyUrl;
  bool insecure = false;
  Material authority;

  Material token;
  Material certificate;
  Material key;
  std::optional<ExecPlugin> plugin;
  std::vector<std::string> headers;  // for every request, such as those of impersonation

  std::string ns = "default";
  bool isApiServer = true;  // false for an OpenTelemetry collector, whose clock must not be followed
};

struct ConfigSources {
  std::string kubeconfig;  // --kubeconfig
  std::string context;     // --context
  std::string searchPath = environment("KUBECONFIG");
  std::string home = environment("HOME");
  std::string kuberc = environment("KUBECTL_KUBERC") == "false" ? "off" : environment("KUBERC");
  std::string programPath = environment("PATH");
  std::string serviceHost = environment("KUBERNETES_SERVICE_HOST");
  std::string servicePort = environment("KUBERNETES_SERVICE_PORT");
  std::string serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
};

Result<Config> loadConfig(const ConfigSources& sources);

}  // namespace ebb::kube
