// Sends one HTTP request to the API server or to a collector. Tests replace the transport with a scripted
// one.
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
  // If this is set, the request uses its own connection. The function receives an empty piece when a
  // successful reply begins, and then the body as it arrives. The request ends if the function returns false,
  // or if no data arrives for `timeout`.
  std::function<bool(std::string_view)> stream;
};

struct Response {
  int status = 0;
  std::string body;  // cut off soon after kMaxReplyBytes
  std::optional<Duration> retryAfter;
};

class Transport : public Immovable {
 public:
  // Fails only if no complete reply arrives. Several threads may call it at once.
  virtual Result<Response> send(const Request& request, const std::stop_token& stop) = 0;
};

std::shared_ptr<Transport> makeHttpTransport(Config config, std::string userAgent, const Clock& clock);

}  // namespace ebb::kube
