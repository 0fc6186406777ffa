// Keeps a copy of a set of objects true, by one list and then watches.
#pragma once

#include "kube/client.h"

namespace ebb::kube {

// etcd stores at most 1.5 MiB of an object; JSON can take several times that.
inline constexpr size_t kMaxWatchEventBytes = 16 * kMiB;

// Where a reflector puts what it learns. Views die when the call returns.
class ReflectorStore : public Immovable {
 public:
  virtual void beginList() = 0;
  virtual void listed(json::View object) = 0;
  // Only now are the listed objects all that there is.
  virtual void endList() = 0;
  // `late`: it happened while the watch was broken.
  virtual void changed(json::View object, bool late) = 0;
  virtual void deleted(json::View object, bool late) = 0;
  // The kind itself is no longer served.
  virtual void vanished() = 0;
};

class Reflector {
 public:
  Reflector(Query query, ReflectorStore& mirror) : query_(std::move(query)), mirror_(mirror) {}

  Result<> list(const Client& client);
  // Until the server ends it, which is success.
  Result<> watch(const Client& client);
  // Lists when it must, watches, and backs off, until the client is stopped.
  void run(const Client& client);

 private:
  Result<> apply(json::View event, bool late);

  Query query_;
  ReflectorStore& mirror_;
  std::string version_;
  bool mustList_ = true;
  bool broken_ = false;
};

}  // namespace ebb::kube
