// The API's verbs. A Client is a cheap handle: copies share one transport and one rate limit.
//
// Calls block. NotFound means that the server said so of that very object; nothing else does.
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

// A resource, and how to read its objects. T has a `Meta meta`.
template <class T>
struct Kind {
  Resource resource;
  T (*parse)(json::View);
};

struct Preconditions {
  std::string uid;
  std::string resourceVersion;  // needed if the decision rested on the object's contents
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

  // A copy whose calls end, as Cancelled, when `stop` is requested.
  [[nodiscard]] Client until(std::stop_token stop) const;
  // A copy that gives each call this long, and never waits to retry.
  [[nodiscard]] Client withTimeoutNoRetry(Duration timeout) const;

  // Always from the server's storage, never from a cache.
  Result<json::Document> get(const Ref& ref) const;
  Result<json::Document> getPath(const std::string& path) const;

  // Pages through the objects and returns the list's version. If the server forgets the list halfway,
  // `restart` is called and it begins again. With `notOlderThan` the server's cache may answer.
  Result<std::string> list(const Query& query, const std::function<void(json::View)>& each,
                           const std::function<void()>& restart, const std::string& notOlderThan = "") const;

  Result<json::Document> create(const Resource& resource, const Json& object,
                                const std::string& ns = "") const;
  Result<json::Document> replace(const Ref& ref, const Json& object) const;
  // A `metadata.uid` or `metadata.resourceVersion` in the patch is a precondition.
  Result<json::Document> mergePatch(const Ref& ref, const Json& patch) const;
  Result<json::Document> jsonPatch(const Ref& ref, const Json& operations) const;
  Result<> remove(const Ref& ref, const Preconditions& preconditions) const;

  // The body of a successful reply.
  Result<std::string> call(Request request, const Resource& subject = {}) const;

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
  Result<json::Document> document(Request request, const Resource& subject) const;

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<RateLimiter> limit_;
  const Clock* clock_;
  std::stop_token stop_;
  std::optional<Duration> timeout_;
};

// What a Status object means, be it a reply's body or the object of a watch's ERROR event.
Error errorFromStatus(int code, json::View status, const Resource& subject);

}  // namespace ebb::kube
