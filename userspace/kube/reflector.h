// Keeps a store equal to a set of objects in the API. It lists them once, and then watches them.
#pragma once

#include "kube/client.h"

namespace ebb::kube {

// etcd stores at most 1.5 MiB for an object, but its JSON can be several times larger.
inline constexpr size_t kMaxWatchEventBytes = 16 * kMiB;

// A reflector writes to this. Each View is valid only during the call.
class ReflectorStore : public Immovable {
 public:
  virtual void beginList() = 0;
  virtual void listed(json::View object) = 0;
  // The list is complete only after this call.
  virtual void endList() = 0;
  // `late` means that it happened while the watch was broken.
  virtual void changed(json::View object, bool late) = 0;
  virtual void deleted(json::View object, bool late) = 0;
  // The kind itself is no longer served.
  virtual void vanished() = 0;
};

class Reflector {
 public:
  Reflector(Query query, ReflectorStore& store) : query_(std::move(query)), store_(store) {}

  Result<> list(const Client& client);
  // Watches until the server ends the watch, which is a success.
  Result<> watch(const Client& client);
  // Lists when it must, watches, and backs off, until the client is stopped. If `usuallyAbsent`, a kind that
  // is not served is no error, and is looked for once a minute.
  void run(const Client& client, bool usuallyAbsent = false);

 private:
  Result<> apply(json::View event, bool late);

  Query query_;
  ReflectorStore& store_;
  std::string version_;
  bool mustList_ = true;
  bool broken_ = false;
  bool caughtUp_ = false;  // the last watch had an event after its backlog
};

}  // namespace ebb::kube
