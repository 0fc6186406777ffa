// Writes the four batch and mid resources into a Node's status, and changes no other resource.
#pragma once

#include "controller/colocation/model/capacity.h"

namespace ebb::controller {

struct ExtendedResources {
  Resources resources;        // if empty, the keys are removed
  colocation::Amount origin;  // batch resources before the share of other schedulers is subtracted
};

// Returns whether the Node has these values in both its capacity and its allocatable.
bool shows(const kube::Node& node, const Resources& extended);

// Returns false if a fresh read shows that the Node already has the values, or is gone.
Result<bool> writeExtendedResources(const kube::Client& client, const Meta& node,
                                    const ExtendedResources& extended);

}  // namespace ebb::controller
