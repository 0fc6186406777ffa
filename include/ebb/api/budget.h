// Defines what the status of a PodDisruptionBudget and of a starting pod say of a blocked eviction.
#pragma once

#include "ebb/api/meta.h"

namespace ebb {

struct BudgetStatus {
  int64_t allowed = 0;
  int64_t healthy = 0;
  int64_t desired = 0;
  int64_t expected = 0;  // the replicas of its workloads

  [[nodiscard]] bool neverAllows() const { return expected > 0 && desired >= expected; }
};

// Describes a pod that is not ready.
struct StartingPod {
  struct Container {
    std::string name;
    bool init = false;  // and no sidecar
    bool running = false;
    bool done = false;  // it is ready, or an init container that has succeeded
    bool inStartupProbe = false;
    bool restarted = false;
    std::string waitingReason;
    std::string waitingMessage;
  };

  struct Event {
    std::string reason;
    std::string message;
  };

  Meta meta;
  bool scheduled = false;
  std::string schedulerMessage;
  bool hasSandbox = false;
  bool hasClaims = false;
  std::vector<Container> containers;  // init containers first
  std::vector<Event> events;          // the oldest first; read only while the kubelet creates a container
};

}  // namespace ebb
