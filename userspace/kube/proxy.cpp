#include "kube/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "kube/url.h"

namespace ebb::kube {
namespace {

struct Endpoint {
  std::string host;
  std::string port;
};

// An entry of NO_PROXY is not a URL: it can be "*.corp", ".corp", or an IPv6 address without brackets.
Endpoint endpointOf(std::string_view text) {
  const size_t colon = text.rfind(':');
  const bool hasPort = colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']');
  Endpoint endpoint{std::string(hasPort ? text.substr(0, colon) : text),
                    std::string(hasPort ? text.substr(colon + 1) : "")};
  std::erase_if(endpoint.host, [](char c) { return c == '[' || c == ']'; });
  return endpoint;
}

// Returns an IP address as a string of the digits 0 and 1, or empty text if it is none.
std::string bitsOf(const std::string& address) {
  std::array<unsigned char, 16> bytes{};
  const size_t size = ::inet_pton(AF_INET, address.c_str(), bytes.data()) == 1    ? 4
                      : ::inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1 ? 16
                                                                                  : 0;
  std::string bits;
  for (size_t i = 0; i < size; ++i) bits += fmt::format("{:08b}", bytes.at(i));
  return bits;
}

bool excludes(std::string_view entry, const Endpoint& server) {
  if (entry == "*") return true;
  const std::string address = bitsOf(server.host);
  if (const size_t slash = entry.find('/'); slash != std::string_view::npos) {
    const std::string network = bitsOf(std::string(entry.substr(0, slash)));
    const auto length = parseInteger<size_t>(entry.substr(slash + 1));
    return length && !address.empty() && network.size() == address.size() &&
           address.starts_with(network.substr(0, *length));
  }
  auto [host, port] = endpointOf(entry);
  if (host.empty() || (!port.empty() && port != server.port)) return false;
  if (!address.empty()) return bitsOf(host) == address;
  if (host.starts_with("*.")) host.erase(0, 1);
  return host.starts_with('.') ? server.host.ends_with(host)
                               : server.host == host || server.host.ends_with("." + host);
}

}  // namespace

std::string proxyFor(const std::string& url, const std::function<std::string(const char*)>& variable) {
  const auto either = [&](const char* name) {
    const std::string upper = variable(name);
    return upper.empty() ? variable(lowercase(name).c_str()) : upper;
  };
  const Url parsed(url);
  const Endpoint server{endpointOf(lowercase(parsed.get(CURLUPART_HOST))).host,
                        parsed.get(CURLUPART_PORT, CURLU_DEFAULT_PORT)};
  if (server.host.empty()) return "";
  const std::string exceptions = "127.0.0.0/8,::1," + lowercase(either("NO_PROXY"));
  const bool direct =
      server.host == "localhost" || std::ranges::any_of(split(exceptions, ","), [&](std::string_view entry) {
        return excludes(trimmed(entry), server);
      });
  return direct ? "" : either(parsed.get(CURLUPART_SCHEME) == "http" ? "HTTP_PROXY" : "HTTPS_PROXY");
}

}  // namespace ebb::kube
