// Keeps each node's NodeTeardown, and removes the NodeTracer of a node that has gone. Keyed by name.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"
#include "diagnosis/node/episode.h"

namespace ebb::controller {

class NodeJob final : public Job {
 public:
  NodeJob(Cluster& cluster, std::shared_ptr<TeardownState> state);

  Result<> reconcile(const std::string& name) override;
  void beginTerm() override { followed_.clear(); }

 private:
  // The store lags behind this job's own writes, so it goes by what it last decided.
  struct Followed {
    teardown::Episode episode;
    std::string written;
    std::string writtenVerdict;
    BootTime writtenAt;
  };

  [[nodiscard]] std::map<std::string, const NodeTeardown*> incarnations(
      const std::string& name, const Sightings& sightings,
      const std::vector<std::shared_ptr<const NodeTeardown>>& stored) const;
  [[nodiscard]] teardown::NodeFacts factsOf(const NodeRef& node, const Sightings& sightings) const;
  [[nodiscard]] std::optional<Cause> budgetAgainst(const Pod& pod,
                                                   std::map<std::string, Cause>& described) const;
  Result<> follow(const NodeRef& node, const NodeTeardown* stored, const Sightings& sightings);
  Result<> write(Followed& followed);
  Result<> removeTracer(const std::string& name);

  Cluster& cluster_;
  std::shared_ptr<TeardownState> state_;
  std::map<std::string, Followed> followed_;  // by the Node's UID

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> cleaned_;  // by name, and not yet in an episode
};

}  // namespace ebb::controller
