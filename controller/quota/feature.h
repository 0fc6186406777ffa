// --enable=quota keeps the totals of each ElasticQuota, and admits gated pods that fit.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

Feature quotaFeature(Flags& flags);

}  // namespace ebb::controller
