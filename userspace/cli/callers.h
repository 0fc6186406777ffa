// Looks up the pod or the node behind a caller's address, with the reader's own rights.
#pragma once

#include "ebb/api/records.h"
#include "kube/client.h"

namespace ebb::cli {

// Sets the `name` of each caller that the reader may see. `ns` is searched if the whole cluster cannot be.
void nameCallers(const kube::Client& client, const std::string& ns, TeardownStatus& status);

}  // namespace ebb::cli
