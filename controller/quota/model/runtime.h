// What each quota may use now: requests are summed up the tree, and the pool is shared down it.
#pragma once

#include "controller/quota/model/usage.h"

namespace ebb::quota {

// One quota's bid for one resource.
struct Bid {
  int64_t min = 0;
  int64_t want = 0;  // its request, capped by its max
  int64_t weight = 0;
};

// The runtime of each sibling. Rounding is Koordinator's, half up, so together they can pass the pool
// by under one unit each.
std::vector<int64_t> share(int64_t pool, const std::vector<Bid>& bids);

struct QuotaUsage {
  Report report;
  Resources admitted;
  Resources nonPreemptibleAdmitted;
};

// By quota name. `allocatable` is that of all Nodes.
std::map<std::string, QuotaUsage> usageByQuota(const UsageTotals& totals, const Sum& allocatable);

}  // namespace ebb::quota
