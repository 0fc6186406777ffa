// Says why a disruption budget would refuse a pod's eviction, and what its replacement waits for. Only the
// worker of one reconciler may use it.
#pragma once

#include "controller/records/budget_index.h"
#include "ebb/api/findings.h"

namespace ebb::controller {

class BudgetCauses {
 public:
  BudgetCauses(const kube::Store<Pod>& pods, BudgetIndex& index) : pods_(pods), index_(index) {}

  // Lasts for one look at a node. It describes each budget once, because that reads every pod of the
  // namespace.
  class Pass {
   public:
    // Without a client, a cause has no wait.
    Pass(BudgetCauses& causes, const kube::Client* client) : causes_(causes), client_(client) {}

    std::optional<Cause> against(const Pod& pod);

   private:
    BudgetCauses& causes_;
    const kube::Client* client_;
    std::map<std::string, Cause> described_;
  };

 private:
  struct Read {
    StartingPod pod;
    std::string version;
    BootTime at;
  };

  // Returns null if the pod cannot be read.
  const StartingPod* startOf(const kube::Client& client, const Pod& pod);

  const kube::Store<Pod>& pods_;
  BudgetIndex& index_;
  std::map<std::string, Read> reads_;  // by the pod's UID
};

}  // namespace ebb::controller
