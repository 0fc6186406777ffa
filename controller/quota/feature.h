#pragma once

#include "base/flags.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

// Keeps ElasticQuotas' accounts, and admits gated pods within them.
Feature quotaFeature(Flags& flags);

}  // namespace ebb::controller
