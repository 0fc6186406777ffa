// Stands in for a node's absent agent: writes what the API alone shows, and closes the records that
// the agent left open. It never replaces an agent's evidence. Keyed by node name.
#pragma once

#include "controller/records/deletion_tracker.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class StandIn final : public Job {
 public:
  StandIn(Cluster& cluster, std::shared_ptr<TeardownState> state);

  Result<> reconcile(const std::string& node) override;

 private:
  Result<> account(const PodSighting& sighting, const std::string& nodeUid);
  Result<> withdrawIfStaying(const PodTeardown& record);
  Result<> close(PodTeardown record);

  Cluster& cluster_;
  std::shared_ptr<TeardownState> state_;
};

}  // namespace ebb::controller
