// Finds the fields that this release writes and that the installed CRDs do not have. The API server drops
// such a field without an error.
#pragma once

#include "kube/client.h"

namespace ebb::cli {

// Returns paths such as "PodTeardown.status.mayStart".
Result<std::vector<std::string>> prunedFields(const kube::Client& client);

}  // namespace ebb::cli
