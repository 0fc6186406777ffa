// Calculates each quota's runtime, which is the amount that it may use now. Demands are summed from the
// leaves to the root, and then the cluster's resources are divided from the root to the leaves.
#pragma once

#include "controller/quota/model/admission.h"

namespace ebb::quota {

// Describes one quota's demand for one resource.
struct Bid {
  int64_t min = 0;
  int64_t want = 0;  // its demand, capped by its max
  int64_t weight = 0;
};

// Returns the runtime of each sibling quota. It rounds half up, as Koordinator does, so the sum can exceed
// the pool by less than one unit for each quota.
std::vector<int64_t> share(int64_t pool, const std::vector<Bid>& bids);

// Returns the usage by quota name. `allocatable` is the sum over all Nodes.
std::map<std::string, QuotaUsage> usageByQuota(const UsageTotals& totals, const Sum& allocatable);

}  // namespace ebb::quota
