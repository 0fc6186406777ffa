// Watches each kind that a rule deletes, for as long as the cluster serves that kind.
#pragma once

#include <list>

#include "controller/cleanup/api/discovery.h"
#include "controller/cleanup/quarantine.h"
#include "kube/watches.h"

namespace ebb::controller {

// Only one thread at a time may use it. The candidates that it returns are valid until the next `discover`.
class WatchedKinds : Immovable {
 public:
  using Store = kube::Store<cleanup::Reference>;

  // `onChange` runs on the watches' threads.
  WatchedKinds(kube::Client client, const std::vector<cleanup::Rule>& rules, Store::Handler onChange);

  // Starts to watch the kinds that have appeared, and returns their names. A kind that fails is logged and
  // skipped. With `strict`, a user's rule that does not fit its kind is an error.
  Result<std::vector<std::string>> discover(const kube::Client& client, bool strict);

  [[nodiscard]] std::vector<Candidate> all() const;
  [[nodiscard]] std::vector<Candidate> of(const std::string& node) const;

 private:
  struct Watched {
    Watched(const kube::Client& client, const cleanup::Rule& rule, const kube::Query& query);

    kube::Resource resource;
    Store store;  // indexed by node
    kube::Watches watches;
  };

  struct Entry {
    cleanup::Rule rule;
    std::unique_ptr<Watched> watched;
    std::string lastError;

    [[nodiscard]] bool served() const { return watched && watched->store.synced(); }
  };

  Result<> watch(Entry& entry, cleanup::Discovery& discovery);
  std::vector<Candidate> collect(const std::function<std::vector<Store::Ptr>(const Store&)>& select) const;

  kube::Client client_;
  Store::Handler onChange_;
  std::list<Entry> entries_;
};

}  // namespace ebb::controller
