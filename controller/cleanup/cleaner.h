// Acts on the docket. Its keys are the names of Nodes that are gone, and three chores.
#pragma once

#include <deque>

#include "controller/cleanup/api/apply.h"
#include "controller/cleanup/watched_kinds.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"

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

  // Lists the kinds that are there. Fails if a rule does not fit its kind.
  Result<> start() { return discover(/*strict=*/true); }

  Result<> reconcile(const std::string& key) override;
  // A node that could not reach the API while this process could not has yet to show that it lives.
  void onStartedLeading() override { quarantine_.restartQuarantines(); }

 private:
  void noteNode(const kube::Change<kube::Node>& change);
  void noteObject(const kube::Change<cleanup::Reference>& change);

  Result<> discover(bool strict);
  void sweep();
  Result<> clean(const std::string& node);
  Result<> remove(const Candidate& candidate, const cleanup::NodeLiveness& liveness);

  void announce(kube::Event event);
  Result<> sendEvents();

  Cluster& cluster_;
  CleanupOptions options_;
  kube::RateLimiter limit_;
  QuarantineTracker quarantine_;
  std::atomic<bool> braked_ = false;
  std::deque<kube::Event> unsent_;
  WatchedKinds kinds_;  // last, as its threads reach the rest
};

}  // namespace ebb::controller
