// --enable=slo and --enable=resources, which share their watches.
#pragma once

#include "base/flags.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

struct Colocation {
  Feature slo;        // a NodeMetric and a NodeSLO for each Node
  Feature resources;  // batch and mid resources on each Node
};

Colocation colocationFeatures(Flags& flags);

}  // namespace ebb::controller
