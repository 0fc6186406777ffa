#pragma once

#include "controller/colocation/node_objects.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {

class Colocated : public ScriptedController {
 public:
  Colocated() { config->load({}); }

  std::shared_ptr<koordinator::Config> config = std::make_shared<koordinator::Config>(true);
  ConfigSource source = [this] { return config; };
  kube::Store<koordinator::NodeMetric> metrics{koordinator::parseNodeMetric};
};

}  // namespace ebb::controller
