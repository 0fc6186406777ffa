// The one way in which ebbtrace deletes what a Node left behind.
#pragma once

#include "kube/client.h"

namespace ebb::kube {

// Whether a Node could have this name. That the server finds no Node "Worker_1" proves nothing.
bool isNodeName(std::string_view name);

// Deletes `object` if the server, asked now, has no Node of that name. True if it did; false if the
// Node exists or the object had already gone. Conflict if the object has changed or been replaced.
//
// `preconditions` must hold the UID and resource version as read before this call. Then whatever a new
// Node of that name makes or adopts is safe: before the read it stops the delete, and after it, it fails
// the preconditions.
Result<bool> removeIfNodeGone(const Client& client, const Ref& object, const Preconditions& preconditions,
                              const std::string& nodeName);

}  // namespace ebb::kube
