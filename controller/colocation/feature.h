// The features --enable=slo and --enable=resources. They share their watches and their configuration.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

struct Colocation {
  Feature slo;        // a NodeMetric and a NodeSLO for each Node
  Feature resources;  // batch and mid resources on each Node
};

Colocation colocationFeatures(Flags& flags);

}  // namespace ebb::controller
