// Which of a quota's waiting pods may start.
#pragma once

#include "controller/quota/model/runtime.h"

namespace ebb::quota {

// A pod that is OverRuntime holds up those behind it, or small pods would starve a large one for ever.
// One that is OverMax or OverMin does not: it waits for something that they do not take.
EBB_NAMED_ENUM(Verdict, Fits, OverRuntime, OverMax, OverMin)

struct Shortfall {
  std::string resource;
  int64_t asked = 0;
  int64_t held = 0;  // by pods admitted before it
  int64_t limit = 0;
};

struct Decision {
  PodPtr pod;
  Verdict verdict = Verdict::Fits;
  std::vector<Shortfall> shortfalls;
};

// Why the quota admits no pod at all; empty if it may.
std::string whyClosed(const TreeNode& node, const ElasticQuota* object);

// For the head of the queue: up to the first pod that holds up the rest, or until `most` fit.
std::vector<Decision> decide(const QuotaSpec& spec, QuotaUsage usage, const Queue& queue, size_t most);

}  // namespace ebb::quota
