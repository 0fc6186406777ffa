// Writes our four resources into a Node's status, and touches nothing else of it.
#pragma once

#include "controller/colocation/model/capacity.h"

namespace ebb::controller {

struct Lent {
  Resources resources;         // none: the keys are removed
  koordinator::Amount origin;  // batch resources, before other schedulers' share
};

// In both its capacity and its allocatable.
bool shows(const kube::Node& node, const Resources& lent);

// False if there was nothing to do: a fresh read found the values there, or that Node gone.
Result<bool> writeLent(const kube::Client& client, const Meta& node, const Lent& lent);

}  // namespace ebb::controller
