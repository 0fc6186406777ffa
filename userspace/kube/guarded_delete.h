// Deletes an object that a deleted Node left behind. All such deletions go through this file.
#pragma once

#include "kube/client.h"

namespace ebb::kube {

// Returns whether this is a valid Node name. NotFound for an invalid name, such as "Worker_1", does not show
// that a Node was deleted.
bool isNodeName(std::string_view name);

enum class Removal : uint8_t { Deleted, AlreadyGone, NodeExists };

// Reads the Node from the server, and deletes `object` if the Node does not exist. Fails with Conflict if the
// object was changed or replaced.
//
// `preconditions` must hold the UID and resourceVersion that were read before this call. That protects the
// objects of a new Node with the same name. If the Node registers before the read, nothing is deleted. If it
// creates or adopts the object after the read, the preconditions fail.
Result<Removal> removeIfNodeGone(const Client& client, const Ref& object, const Preconditions& preconditions,
                                 const std::string& nodeName);

}  // namespace ebb::kube
