// Acts on the docket. Its keys are the names of Nodes that are gone, and three chores.
#pragma once

#include <deque>

#include "controller/cleanup/api/apply.h"
#include "controller/cleanup/watched_kinds.h"
#include "controller/runtime/reconciler.h"
#include "kube/events.h"

namespace ebb::controller::cleanup {

struct Options {
  std::string rules;
  Duration quarantine = 60s;
  uint32_t rate = stale::kDeletesPerSecond;
  bool dryRun = false;
};

class Cleaner final : public Job {
 public:
  Cleaner(Cluster& cluster, const Options& options, const std::vector<stale::Rule>& rules);

  // Lists the kinds that are there. Fails if a rule does not fit its kind.
  Result<> start() { return discover(/*strict=*/true); }

  Result<> reconcile(const std::string& key) override;
  // A node that could not reach the API while this process could not has yet to show that it lives.
  void beginTerm() override { docket_.restartQuarantines(); }

 private:
  void noteNode(const kube::Change<kube::Node>& change);
  void noteObject(const kube::Change<stale::Reference>& change);

  Result<> discover(bool strict);
  void sweep();
  Result<> clean(const std::string& node);
  Result<> remove(const Candidate& candidate, const stale::Pulse& pulse);

  void announce(kube::Event event);
  Result<> sendEvents();

  Cluster& cluster_;
  Options options_;
  kube::RateLimit limit_;
  Docket docket_;
  std::atomic<bool> braked_ = false;
  std::deque<kube::Event> unsent_;
  Kinds kinds_;  // last, as its threads reach the rest
};

}  // namespace ebb::controller::cleanup
