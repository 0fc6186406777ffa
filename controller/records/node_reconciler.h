// Writes each node's NodeTeardown, and deletes the NodeTracer of a deleted Node. The keys are Node names.
#pragma once

#include "base/metrics.h"
#include "controller/records/budget_causes.h"
#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"
#include "diagnosis/node/episode.h"

namespace ebb::controller {

class NodeTeardownReconciler final : public Reconciler {
 public:
  NodeTeardownReconciler(Cluster& cluster, std::shared_ptr<DeletionTracker> tracker);

  Result<Requeue> reconcile(const std::string& name) override;
  void onStartedLeading() override;

 private:
  // The store lags behind this reconciler's own writes, so it remembers what it last decided.
  struct Tracked {
    diagnosis::Episode episode;
    std::string written;
    std::string writtenVerdict;
    std::optional<Extensible<Outcome>> writtenOutcome;
    BootTime writtenAt;
  };

  [[nodiscard]] std::map<std::string, const NodeTeardown*> nodesNamed(
      const std::string& name, const ObservedDeletions& deletions,
      const std::vector<std::shared_ptr<const NodeTeardown>>& stored) const;
  [[nodiscard]] diagnosis::NodeFacts factsOf(const NodeRef& node, const NodeTeardown* latest,
                                             const ObservedDeletions& deletions);
  void addVolumes(diagnosis::NodeFacts& facts, const Node& node);
  Result<Requeue> showOpenTeardowns();
  Result<> update(const NodeRef& node, const NodeTeardown* stored, const ObservedDeletions& deletions,
                  Requeue& requeue);
  Result<> settleEarlier(const NodeTeardown& stored, const ObservedDeletions& deletions);
  size_t copyCleaned(const std::string& node, std::vector<std::string>& listed) const;
  void dropCleaned(const std::string& node, size_t count);
  Result<> write(Tracked& tracked);
  Result<NodeTeardown> send(const NodeTeardown& record);

  std::shared_ptr<DeletionTracker> deletions_;
  BudgetCauses budgets_{cluster_.pods, deletions_->budgetIndex};
  std::map<std::string, Tracked> tracked_;  // by the Node's UID
  // A bound volume's claim and handle never change, so each is read once while any teardown is open.
  std::map<std::string, std::optional<PersistentVolume>> volumes_;
  std::set<metrics::Labels> shown_{{{"code", "None"}, {"severity", "Info"}}};
  Task show_ = addTask("metrics", [this] { return showOpenTeardowns(); });

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> cleaned_;  // by Node name; not yet in a record
};

}  // namespace ebb::controller
