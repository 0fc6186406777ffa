// Keeps each node's NodeTeardown, and removes the NodeTracer of a node that has gone. Keyed by name.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"
#include "diagnosis/node/episode.h"

namespace ebb::controller {

class NodeTeardownReconciler final : public Reconciler {
 public:
  NodeTeardownReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker);

  Result<> reconcile(const std::string& name) override;
  void onStartedLeading() override { tracked_.clear(); }

 private:
  // The store lags behind this job's own writes, so it goes by what it last decided.
  struct Tracked {
    diagnosis::Episode episode;
    std::string written;
    std::string writtenVerdict;
    BootTime writtenAt;
  };

  [[nodiscard]] std::map<std::string, const NodeTeardown*> nodesNamed(
      const std::string& name, const ObservedDeletions& deletions,
      const std::vector<std::shared_ptr<const NodeTeardown>>& stored) const;
  [[nodiscard]] diagnosis::NodeFacts factsOf(const NodeRef& node, const ObservedDeletions& deletions) const;
  [[nodiscard]] std::optional<Cause> budgetAgainst(const Pod& pod,
                                                   std::map<std::string, Cause>& described) const;
  Result<> update(const NodeRef& node, const NodeTeardown* stored, const ObservedDeletions& deletions);
  Result<> write(Tracked& tracked);
  Result<> removeTracer(const std::string& name);

  Cluster& cluster_;
  std::shared_ptr<DeletionTracker> deletions_;
  std::map<std::string, Tracked> tracked_;  // by the Node's UID

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> cleaned_;  // by name, and not yet in an episode
};

}  // namespace ebb::controller
