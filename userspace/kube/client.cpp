#include "kube/client.h"

#include <nlohmann/json.hpp>

#include "base/metrics.h"
#include "base/text.h"
#include "base/version.h"
#include "kube/protobuf.h"
#include "kube/reply.h"
#include "kube/server_clock.h"

namespace ebb::kube {
namespace {

constexpr int kPageSize = 500;
constexpr int kMaxTries = 10;
constexpr int kMaxListRestarts = 3;

constexpr metrics::Metric kRequests{"ebb_api_requests_total",
                                    "Requests to the API server, by method and HTTP status (0: no reply)."};

Error unknownKind(const Resource& subject) {
  if (subject.plural.empty()) return fail(Fault::UnknownKind, "the API server has no such path");
  return fail(Fault::UnknownKind, "the cluster has no {}.{}; install its definition{}", subject.plural,
              subject.group, subject.group == "ebbtrace.io" ? " with `kubectl apply -f deploy/crds/`" : "");
}

// An unreadable reply is not the request's fault, so it is reported as Unavailable and can be retried.
Error unreadable(const Error& error) {
  return fail(Fault::Unavailable, "cannot read the API server's reply: {}", error.message);
}

Result<json::View> parseBody(json::Document& document, std::string_view body) {
  auto root = parseReply(document, body);
  if (!root) return unreadable(root.error());
  return root;
}

// A body over the limit was cut off. It stays as it is, so that the caller sees its length.
Result<> convertToJson(std::string& body) {
  if (!isProtobuf(body) || body.size() > kMaxReplyBytes) return {};
  auto converted = protobufToJson(body);
  if (!converted) return unreadable(converted.error());
  body = std::move(*converted);
  return {};
}

// Tracks which page of a list to request next.
struct Cursor {
  std::string notOlderThan;
  std::string exactly;
  std::string token;
  int size = kPageSize;

  [[nodiscard]] std::string path(const Query& query) const {
    std::string first = fmt::format("{}limit={}", query.pathAndSelectors(), size);
    if (!token.empty()) return first + "&continue=" + urlEncoded(token);
    if (!exactly.empty()) return first + "&resourceVersionMatch=Exact&resourceVersion=" + urlEncoded(exactly);
    if (notOlderThan.empty()) return first;
    return first + "&resourceVersionMatch=NotOlderThan&resourceVersion=" + urlEncoded(notOlderThan);
  }

  // Also clears notOlderThan, because the server's watch cache would ignore the page size.
  void askForLess() {
    size = std::max(size / 8, 1);
    notOlderThan.clear();
  }

  void advance(std::string_view next, size_t pageBytes) {
    token = next;
    if (pageBytes < kMaxReplyBytes / 4) size = std::min(size * 2, kPageSize);
  }
};

// The watch cache ignores the page size, except for a list at one of its exact versions. An empty list shows
// its latest version. If the cache is too far behind, the list is read from storage.
Result<Cursor> cursorInCache(const Client& client, const Query& query, const std::string& notOlderThan) {
  const Query nothing{.resource = query.resource, .ns = query.ns, .fields = fieldIs("metadata.name", "-")};
  const auto body = client.call(
      {.path = nothing.pathAndSelectors() + "resourceVersion=" + urlEncoded(notOlderThan)}, query.resource);
  if (body.failedWith(Fault::Expired)) return Cursor();
  json::Document list;
  return Cursor{.exactly = EBB_TRY(parseBody(list, EBB_TRY(body)))["metadata"]["resourceVersion"].string()};
}

}  // namespace

Error errorFromStatus(int code, json::View status, const Resource& subject) {
  const std::string message =
      status["message"] ? truncated(status["message"].text(), 1024) : fmt::format("HTTP {}", code);
  switch (code) {
    case 401:
      return fail(Fault::Unauthorized,
                  "the API server rejected the credentials ({}); log in again or renew the token", message);
    case 403:
      return fail(Fault::Forbidden, "{}; grant it with a role like those in deploy/manifests/", message);
    case 404:
      // A proxy, or a server without the kind, also returns 404. Only the reply for a missing object names
      // the object.
      return status["details"]["name"] ? Error{Fault::NotFound, message} : unknownKind(subject);
    case 409:
      return {Fault::Conflict, message};
    case 410:
      return {Fault::Expired, message};
    case 429:
      return {Fault::Throttled, message};
    default:
      break;
  }
  for (const json::View cause : status["details"]["causes"].items()) {
    if (cause["reason"].text() == "ResourceVersionTooLarge") return {Fault::Expired, message};
  }
  if (code >= 400 && code < 500) return {Fault::Invalid, message};
  return fail(Fault::Unavailable, "the API server failed: {}", message);
}

Client::Client(std::shared_ptr<Transport> transport, const Clock& clock)
    : transport_(std::move(transport)), limit_(std::make_shared<RateLimiter>(100, 200)), clock_(&clock) {}

Client Client::connect(Config config, std::string_view program) {
  return {makeHttpTransport(std::move(config), fmt::format("{}/{}", program, kVersion), systemClock()),
          serverClock()};
}

Client Client::until(std::stop_token stop) const {
  Client copy = *this;
  copy.stop_ = std::move(stop);
  return copy;
}

Client Client::withTimeoutNoRetry(Duration timeout) const {
  Client copy = *this;
  copy.timeout_ = timeout;
  return copy;
}

Client Client::withOwnRateLimit(int perSecond) const {
  Client copy = *this;
  copy.limit_ = std::make_shared<RateLimiter>(perSecond, 2 * perSecond);
  return copy;
}

Result<std::string> Client::call(Request request, const Resource& subject) const {
  request.timeout = timeout_.value_or(request.timeout);
  Duration wait = timeout_ ? Duration::zero() : limit_->take(clock_->now());
  for (int tries = 1;; ++tries) {
    if (wait > Duration::zero() && !clock_->sleep(wait, stop_)) return fail(Fault::Cancelled, "stopped");
    auto response = transport_->send(request, stop_);
    if (response.failedWith(Fault::Cancelled)) return response.error();
    metrics::count(kRequests,
                   {{"method", request.method}, {"code", std::to_string(response ? response->status : 0)}});
    if (!response) return response.error();
    EBB_TRY(convertToJson(response->body));
    if (response->status >= 200 && response->status < 300) return std::move(response->body);

    json::Document body;
    Error error =
        errorFromStatus(response->status, parseReply(body, response->body).value_or(json::View()), subject);
    const bool transient = error.fault == Fault::Throttled || error.fault == Fault::Unavailable;
    if (!transient || !response->retryAfter) return error;
    error.retryAfter = *response->retryAfter;
    if (tries == kMaxTries || timeout_) return error;
    // Add jitter, because every agent may have received the same Retry-After.
    wait = withJitter(error.retryAfter, 0.5);
  }
}

Result<json::Document> Client::document(Request request, const Resource& subject) const {
  json::Document document;
  EBB_TRY(parseBody(document, EBB_TRY(call(std::move(request), subject))));
  return document;
}

Result<json::Document> Client::get(const Ref& ref) const {
  // Without a name, the request would list the collection.
  if (ref.name.empty()) return fail(Fault::Invalid, "a {} needs a name", ref.resource.kind);
  return document({.path = ref.path()}, ref.resource);
}

Result<json::Document> Client::getPath(const std::string& path) const { return document({.path = path}, {}); }

Result<std::string> Client::list(const Query& query, const std::function<void(json::View)>& each,
                                 const std::function<void()>& restart,
                                 const std::string& notOlderThan) const {
  Cursor cursor{.notOlderThan = notOlderThan};
  if (query.cached) cursor = EBB_TRY(cursorInCache(*this, query, notOlderThan));
  json::Document page;
  const std::string accept = query.protobuf ? fmt::format("{},application/json", kProtobufType)
                                            : query.accept("PartialObjectMetadataList");
  for (int restarts = 0;;) {
    const auto body = call({.path = cursor.path(query), .accept = accept, .timeout = 90s}, query.resource);
    if (body.failedWith(Fault::Expired) && restarts++ < kMaxListRestarts) {
      restart();
      cursor = {.size = cursor.size};
      continue;
    }
    if (!body) return body.error();
    if (body->size() > kMaxReplyBytes && cursor.size > 1) {
      cursor.askForLess();
      continue;
    }
    const json::View root = EBB_TRY(parseBody(page, *body));
    const json::View metadata = root["metadata"];
    const std::string_view next = metadata["continue"].text();
    // Reject a 200 reply that is not a list, which would look like an empty list. Also reject a repeated
    // continue token, which would loop forever.
    if (metadata["resourceVersion"].text().empty() || (!next.empty() && next == cursor.token))
      return fail(Fault::Unavailable, "the API server's reply is not a list of {}", query.resource.plural);
    for (const json::View item : root["items"].items()) each(item);
    if (next.empty()) return metadata["resourceVersion"].string();
    cursor.advance(next, body->size());
  }
}

Result<json::Document> Client::create(const Resource& resource, const Json& object,
                                      const std::string& ns) const {
  return document({.method = "POST", .path = resource.path(ns), .body = json::dump(object)}, resource);
}

Result<json::Document> Client::replace(const Ref& ref, const Json& object) const {
  return document({.method = "PUT", .path = ref.path(), .body = json::dump(object)}, ref.resource);
}

Result<json::Document> Client::mergePatch(const Ref& ref, const Json& patch) const {
  return document({"PATCH", ref.path(), json::dump(patch), "application/merge-patch+json"}, ref.resource);
}

Result<json::Document> Client::jsonPatch(const Ref& ref, const Json& operations) const {
  return document({"PATCH", ref.path(), json::dump(operations), "application/json-patch+json"}, ref.resource);
}

Result<> Client::remove(const Ref& ref, const Preconditions& preconditions) const {
  // Without a name this would delete the whole collection.
  if (ref.name.empty() || preconditions.uid.empty())
    return fail(Fault::Invalid, "a delete needs a name and a UID");
  Json options{
      {"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"preconditions", {{"uid", preconditions.uid}}}};
  if (!preconditions.resourceVersion.empty())
    options["preconditions"]["resourceVersion"] = preconditions.resourceVersion;
  EBB_TRY(call({.method = "DELETE", .path = ref.path(), .body = json::dump(options)}, ref.resource));
  return {};
}

}  // namespace ebb::kube
