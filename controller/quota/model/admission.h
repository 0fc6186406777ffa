// Decides which of a quota's waiting pods may start.
#pragma once

#include "controller/quota/model/usage.h"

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
std::string whyClosed(const TreeNode& node);

// Returns decisions in queue order. It stops after the first pod that blocks the rest, or when `most` pods
// fit.
std::vector<Decision> decide(const QuotaSpec& spec, QuotaUsage usage, const Queue& queue, size_t most);

// Holds what a quota asks for when runtime is shared. A pod that more runtime would not admit is left out.
struct Demand {
  Resources usable;
  // This also has a pod that is larger than the whole pool, and the pods that it blocks.
  Resources withMoreNodes;
};

// `pool` is what all quotas share. The runtime in `usage` is not used.
Demand demandOf(const TreeNode& node, const QuotaUsage& usage, const Queue& queue, const Resources& pool);

}  // namespace ebb::quota
