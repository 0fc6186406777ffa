// Explains a pod's state in its quota, for `ebb explain`.
#pragma once

#include "controller/quota/model/state.h"
#include "controller/quota/model/waits.h"

namespace ebb::quota {

// Describes a pod that is being deleted but still counts against its quota.
struct TerminatingPod {
  std::string pod;
  std::string node;
  std::string state;
  Resources requests;
};

struct Explanation {
  static constexpr size_t kMaxTerminating = 10;

  PodPtr pod;
  TreeNode quota;
  std::string chosenBy;
  QuotaUsage usage;
  PodQuotaState podState = PodQuotaState::Released;
  // The reason is that of a Wait, or the PodQuotaState of a pod that is not waiting.
  std::string reason;
  std::string detail;
  std::vector<Shortfall> shortfalls;  // of this pod, or of the pod that blocks it
  size_t position = 0;                // in its queue, starting at 1
  size_t queued = 0;
  std::vector<TerminatingPod> terminating;  // sorted by name
  size_t moreTerminating = 0;
  std::vector<std::string> warnings;

  void setWait(Wait wait) {
    reason = std::move(wait.reason);
    detail = std::move(wait.detail);
    shortfalls = std::move(wait.shortfalls);
  }
};

// `state` must contain the pod.
Explanation explain(QuotaState& state, const PodPtr& pod);

}  // namespace ebb::quota
