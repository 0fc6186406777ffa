// Where one pod stands with its quota, and why.
#pragma once

#include "controller/quota/model/admission.h"
#include "controller/quota/model/state.h"

namespace ebb::quota {

// A pod that counts although it is on its way out.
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
  // One word for programs: a Verdict, Behind, Closed, or the Standing of a pod that is not waiting.
  std::string reason;
  std::string detail;
  std::vector<Shortfall> shortfalls;  // of this pod, or of the one that it is behind
  size_t position = 0;                // in its queue, from 1
  size_t queued = 0;
  std::vector<TerminatingPod> terminating;  // in the order of their names
  size_t moreTerminating = 0;
  std::vector<std::string> warnings;
};

// The books must hold the pod.
Explanation explain(QuotaState& state, const PodPtr& pod);

}  // namespace ebb::quota
