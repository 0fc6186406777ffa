// Writes our four resources into a Node's status, and touches nothing else of it.
#pragma once

#include "controller/colocation/model/capacity.h"

namespace ebb::controller {

struct ExtendedResources {
  Resources resources;        // none: the keys are removed
  colocation::Amount origin;  // batch resources, before other schedulers' share
};

// In both its capacity and its allocatable.
bool shows(const kube::Node& node, const Resources& extended);

// False if there was nothing to do: a fresh read found the values there, or that Node gone.
Result<bool> writeExtendedResources(const kube::Client& client, const Meta& node,
                                    const ExtendedResources& extended);

}  // namespace ebb::controller
