#pragma once

#include "controller/colocation/node_objects.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {

class Colocated : public ScriptedController {
 public:
  Colocated() { config->load({}); }

  std::shared_ptr<colocation::Config> config = std::make_shared<colocation::Config>(true);
  ConfigSource source = [this] { return config; };
  kube::Store<colocation::NodeMetric> metrics{colocation::parseNodeMetric};
};

}  // namespace ebb::controller
