// Chooses the proxy for the API server by the rules of Go, which kubectl follows. libcurl's own rules differ,
// so with them `ebb` could not reach a cluster that kubectl reaches.
#pragma once

#include <functional>
#include <string>

namespace ebb::kube {

// `variable` returns the value of an environment variable, or empty text. The result is empty for no proxy.
std::string proxyFor(const std::string& url, const std::function<std::string(const char*)>& variable);

}  // namespace ebb::kube
