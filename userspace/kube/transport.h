// One HTTP exchange with the API server. Tests put a scripted one in its place.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "base/files.h"
#include "kube/config.h"

namespace ebb::kube {

struct Request {
  std::string method = "GET";
  std::string path;  // with its query
  std::string body;
  std::string contentType = "application/json";
  std::string accept = "application/json";
  Duration timeout = 30s;
  // If set, the exchange has a connection of its own, and a successful reply's body goes here as it
  // arrives, after an empty piece when the reply begins.
  // Returning false ends the exchange, as does silence for `timeout`.
  std::function<bool(std::string_view)> stream;
};

struct Response {
  int status = 0;
  std::string body;  // cut off soon after kMaxReplyBytes
  std::optional<Duration> retryAfter;
};

class Transport : public Immovable {
 public:
  // Fails only if there is no whole reply. Safe to call from several threads.
  virtual Result<Response> send(const Request& request, const std::stop_token& stop) = 0;
};

std::shared_ptr<Transport> makeHttpTransport(Config config, std::string userAgent, const Clock& clock);

}  // namespace ebb::kube
