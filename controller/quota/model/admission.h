// Decides which of a quota's waiting pods may start.
#pragma once

#include "controller/quota/model/runtime.h"

namespace ebb::quota {

// An OverRuntime pod blocks the pods behind it, because small pods could otherwise starve a large one. An
// OverMax or OverMin pod does not block them, because they do not use what it waits for.
EBB_NAMED_ENUM(Verdict, Fits, OverRuntime, OverMax, OverMin)

struct Shortfall {
  std::string resource;
  int64_t asked = 0;
  int64_t held = 0;  // held by the pods that were admitted before it
  int64_t limit = 0;
};

struct Decision {
  PodPtr pod;
  Verdict verdict = Verdict::Fits;
  std::vector<Shortfall> shortfalls;
};

// Returns the reason why the quota admits no pods, or empty text if it can admit pods.
std::string whyClosed(const TreeNode& node, const ElasticQuota* object);

// Returns decisions in queue order. It stops after the first pod that blocks the rest, or when `most` pods
// fit.
std::vector<Decision> decide(const QuotaSpec& spec, QuotaUsage usage, const Queue& queue, size_t most);

}  // namespace ebb::quota
