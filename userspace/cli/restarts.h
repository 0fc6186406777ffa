// Finds the restarts of a subject.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

// Returns the records that ended in the last `since`, the latest first. A `since` of zero sets no limit.
// There are none if the CRD is not installed.
Result<std::vector<ContainerRestart>> restartRecordsOf(const kube::Client& client, const Subject& subject,
                                                       Duration since);

// The same, but a user who may not read the records gets what the histories list, or else nothing.
Result<std::vector<ContainerRestart>> restartsOf(const kube::Client& client, const Subject& subject,
                                                 Duration since);

// Returns the restart that the subject names, or those of a pod that is not terminating.
Result<std::vector<ContainerRestart>> restartsToExplain(const kube::Client& client, const Subject& subject);

// An agent that has died leaves an open record open, so the Pod must agree.
bool stillHangs(const ContainerRestart& restart, const std::vector<Pod>& pods);

}  // namespace ebb::cli
