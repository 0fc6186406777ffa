// Deletes the objects that deleted Nodes left, when the QuarantineTracker allows it. The keys are the names
// of Nodes that are gone. `remove` does the deletion.
#pragma once

#include <deque>

#include "controller/cleanup/api/apply.h"
#include "controller/cleanup/watched_kinds.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"
#include "kube/guarded_delete.h"

namespace ebb::controller {

struct CleanupOptions {
  std::string rules;
  Duration quarantine = 60s;
  uint32_t rate = cleanup::kDeletesPerSecond;
  bool dryRun = false;
};

class CleanupReconciler final : public Reconciler {
 public:
  CleanupReconciler(Cluster& cluster, const CleanupOptions& options, const std::vector<cleanup::Rule>& rules);

  // Starts to watch the kinds that have appeared. With `strict`, a user's rule that does not fit its kind is
  // an error.
  Result<Requeue> discover(bool strict);

  Result<Requeue> reconcile(const std::string& node) override;
  void onStartedLeading() override;

 private:
  void noteNode(const kube::Change<kube::Node>& change);
  void noteObject(const kube::Change<cleanup::Reference>& change);

  Result<Requeue> scan();
  // A dry run counts as a deletion.
  Result<kube::Removal> remove(const Candidate& candidate, const cleanup::NodeLiveness& liveness);

  void announce(kube::Event event);
  Result<Requeue> sendEvents();

  CleanupOptions options_;
  kube::RateLimiter limit_;
  QuarantineTracker quarantine_;
  std::atomic<bool> braked_ = false;
  std::deque<kube::Event> unsent_;
  Task discover_ = addTask("discover", [this] { return discover(/*strict=*/false); });
  Task scan_ = addTask("scan", [this] { return scan(); });
  Task sendEvents_ = addTask("events", [this] { return sendEvents(); });
  WatchedKinds kinds_;  // last, because its threads use the other members
};

}  // namespace ebb::controller
