// Sends requests to the Kubernetes API. A Client is cheap to copy, and copies share one transport and one
// rate limit.
//
// Calls block. A call fails with NotFound only if the server said that the requested object does not exist.
#pragma once

#include <functional>
#include <memory>

#include "base/json.h"
#include "ebb/api/meta.h"
#include "kube/backoff.h"
#include "kube/rate_limiter.h"
#include "kube/resource.h"
#include "kube/transport.h"

namespace ebb::kube {

// Pairs a resource with the function that parses its objects. T must have a member `Meta meta`.
template <class T>
struct Kind {
  Resource resource;
  T (*parse)(json::View);
};

struct Preconditions {
  std::string uid;
  std::string resourceVersion;  // needed if the decision depended on the object's contents
};

// Turns listed objects into the form in which a Store holds them.
template <class T>
std::vector<std::shared_ptr<const T>> shared(std::vector<T> objects) {
  std::vector<std::shared_ptr<const T>> pointers(objects.size());
  std::ranges::transform(objects, pointers.begin(),
                         [](T& each) { return std::make_shared<const T>(std::move(each)); });
  return pointers;
}

class Client {
 public:
  Client(std::shared_ptr<Transport> transport, const Clock& clock);
  static Client connect(Config config, std::string_view program);

  // Returns a copy whose calls fail with Cancelled when `stop` is requested.
  [[nodiscard]] Client until(std::stop_token stop) const;
  // Returns a copy that tries each call once, with this timeout and without the rate limit.
  [[nodiscard]] Client withTimeoutNoRetry(Duration timeout) const;
  // Returns a copy that neither waits for the others nor makes them wait.
  [[nodiscard]] Client withOwnRateLimit(int perSecond) const;

  // Reads from the server's storage, never from a cache.
  Result<json::Document> get(const Ref& ref) const;
  Result<json::Document> getPath(const std::string& path) const;

  // Lists the objects page by page, and returns the list's resourceVersion. If the continue token expires, it
  // calls `restart` and begins again. With `notOlderThan`, the server may answer from its watch cache.
  Result<std::string> list(const Query& query, const std::function<void(json::View)>& each,
                           const std::function<void()>& restart, const std::string& notOlderThan = "") const;

  Result<json::Document> create(const Resource& resource, const Json& object,
                                const std::string& ns = "") const;
  Result<json::Document> replace(const Ref& ref, const Json& object) const;
  // A `metadata.uid` or `metadata.resourceVersion` in the patch is a precondition.
  Result<json::Document> mergePatch(const Ref& ref, const Json& patch) const;
  Result<json::Document> jsonPatch(const Ref& ref, const Json& operations) const;
  Result<> remove(const Ref& ref, const Preconditions& preconditions) const;

  // Sends the request, and returns the body of a successful reply.
  Result<std::string> call(Request request, const Resource& subject = {}) const;
  // The same, with the body parsed.
  Result<json::Document> document(Request request, const Resource& subject) const;

  template <class T>
  Result<T> get(const Kind<T>& kind, const std::string& name, const std::string& ns = "") const {
    return kind.parse(EBB_TRY(get({kind.resource, name, ns})).root());
  }

  // `query` need not name the resource.
  template <class T>
  Result<std::vector<T>> list(const Kind<T>& kind, Query query = {}) const {
    query.resource = kind.resource;
    std::vector<T> objects;
    EBB_TRY(list(
        query, [&](json::View item) { objects.push_back(kind.parse(item)); }, [&] { objects.clear(); }));
    return objects;
  }

  [[nodiscard]] const Clock& clock() const { return *clock_; }
  [[nodiscard]] const std::stop_token& stopToken() const { return stop_; }
  // Returns false if the client is stopped first.
  [[nodiscard]] bool sleep(Duration duration) const { return clock_->sleep(duration, stop_); }

 private:
  std::shared_ptr<Transport> transport_;
  std::shared_ptr<RateLimiter> limit_;
  const Clock* clock_;
  std::stop_token stop_;
  std::optional<Duration> timeout_;
};

// Converts a Status object to an Error. The Status is a reply's body or the object of a watch's ERROR event.
Error errorFromStatus(int code, json::View status, const Resource& subject);

}  // namespace ebb::kube
