// A watch on each kind that a rule deletes, for as long as the cluster serves that kind.
#pragma once

#include <list>

#include "controller/cleanup/api/discovery.h"
#include "controller/cleanup/quarantine.h"
#include "kube/watches.h"

namespace ebb::controller::cleanup {

// For one thread at a time. What it hands out is good until the next `discover`.
class Kinds : Immovable {
 public:
  using Store = kube::Store<stale::Reference>;

  // `onChange` runs on the watches' threads.
  Kinds(kube::Client client, const std::vector<stale::Rule>& rules, Store::Handler onChange);

  // Starts to watch the kinds that have appeared, and gives their names. One that fails is logged and
  // holds up no other; with `strict`, a user's rule that does not fit its kind is an error.
  Result<std::vector<std::string>> discover(bool strict);

  [[nodiscard]] std::vector<Candidate> all() const;
  [[nodiscard]] std::vector<Candidate> of(const std::string& node) const;

 private:
  struct Watched {
    Watched(const kube::Client& client, const stale::Rule& rule, const kube::Query& query);

    kube::Resource resource;
    Store store;  // indexed by node
    kube::Watches watches;
  };

  struct Entry {
    stale::Rule rule;
    std::unique_ptr<Watched> watched;
    std::string complaint;

    [[nodiscard]] bool served() const { return watched && watched->store.synced(); }
  };

  Result<> watch(Entry& entry, stale::Discovery& discovery);
  std::vector<Candidate> collect(const std::function<std::vector<Store::Ptr>(const Store&)>& select) const;

  kube::Client client_;
  Store::Handler onChange_;
  std::list<Entry> entries_;
};

}  // namespace ebb::controller::cleanup
