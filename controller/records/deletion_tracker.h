// Remembers when this process saw each pod and Node being deleted. The objects cannot say that, because their
// timestamps are whole seconds, come from another clock, and are rewritten. It also holds the stores that
// only this feature needs.
#pragma once

#include "controller/records/budget_index.h"
#include "controller/runtime/cluster.h"
#include "diagnosis/node/drainers.h"
#include "diagnosis/pod/api_only.h"

namespace ebb::controller {

struct ObservedPod {
  std::shared_ptr<const Pod> first;  // the first version with a deletion timestamp
  std::shared_ptr<const Pod> last;
  bool late = false;
  BootTime deletedAt;
  std::optional<BootTime> stoppedAt;
  std::optional<BootTime> finishedAt;
  std::optional<BootTime> goneAt;
  bool recorded = false;  // it has had a complete record, which may since have expired
};

struct ObservedNode {
  std::shared_ptr<const kube::Node> last;
  std::optional<BootTime> cordonedAt;
  std::optional<BootTime> deletedAt;
  std::optional<BootTime> goneAt;
};

struct ObservedDeletions {
  std::map<std::string, ObservedNode> nodes;  // by UID: a name can be reused
  std::map<std::string, ObservedPod> pods;    // by UID
};

class DeletionTracker : Immovable {
 public:
  // A deleted object is remembered this long, which is enough to find that its node's agent is absent.
  static constexpr Duration kRemembered = 2 * kAgentAbsentAfter;

  explicit DeletionTracker(Cluster& cluster);

  // The handler gets a node's name after something has changed about the Node or its terminating pods.
  void onChange(std::function<void(const std::string&)> handler) { handlers_.push_back(std::move(handler)); }

  // Returns the names of all nodes for which it remembers anything.
  [[nodiscard]] std::vector<std::string> nodeNames() const;

  void markRecorded(const std::string& node, const std::string& podUid);

  [[nodiscard]] ObservedDeletions of(const std::string& node) const;
  [[nodiscard]] const Drainer& drainerOf(const std::string& name) const;
  [[nodiscard]] diagnosis::NodeHealth healthOf(const std::string& name) const;

  kube::Store<NodeTeardown> nodeTeardowns;  // indexed by node name
  kube::Store<kube::DisruptionBudget> budgets{kube::parseBudget};
  BudgetIndex budgetIndex;
  // These two are indexed by node name.
  kube::Store<VolumeAttachment> attachments{kube::parseAttachment,
                                            [](const VolumeAttachment& each) { return each.node; }};
  kube::Store<NodeClaim> claims{kube::parseNodeClaim, [](const NodeClaim& each) { return each.node; }};

 private:
  void see(const kube::Change<Pod>& change);
  void see(const kube::Change<kube::Node>& change);
  void changed(const std::string& node, std::unique_lock<std::mutex>& lock);

  Cluster& cluster_;
  std::vector<std::function<void(const std::string&)>> handlers_;
  mutable std::mutex mutex_;
  std::map<std::string, ObservedDeletions> byNode_;
  BootTime sweptAt_;
};

}  // namespace ebb::controller
