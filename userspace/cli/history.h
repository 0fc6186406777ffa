// Finds all records of a subject. The API server selects them by their labels.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

// These return the teardowns that are open or ended in the last `since`, and the oldest comes first. An open
// one is extended to the present. A `since` of zero sets no limit.
Result<std::vector<PodTeardown>> podHistory(const kube::Client& client, const Subject& subject,
                                            Duration since);
Result<std::vector<NodeTeardown>> nodeHistory(const kube::Client& client, const Subject& subject,
                                              Duration since);

// Returns the subject's pods that exist now.
Result<std::vector<Pod>> podsOf(const kube::Client& client, const Subject& subject);

// Fails with NotFound if the subject had no teardown in that time.
Result<printers::WorkloadReport> findWorkloadTeardowns(const kube::Client& client, const Subject& subject,
                                                       Duration since);

}  // namespace ebb::cli
