// Finds all records of a subject. The API server selects them by their labels.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

// A `since` of zero sets no limit.
WallTime periodStart(const kube::Client& client, Duration since);

// A selector is not checked here, because a record holds its pod's labels in another form.
bool belongsTo(const Subject& subject, const PodTeardown::Spec& spec, WallTime stoppedAt);
bool belongsTo(const Subject& subject, const Pod& pod);
inline bool belongsTo(const Subject& subject, const PodTeardown& record) {
  return belongsTo(subject, record.spec, record.status.startedAt);
}

// These give the teardowns that are open or ended in the last `since`. An open one is extended to the
// present. The first holds only one page of records at a time. In the lists, the oldest comes first.
Result<> eachPodRecord(const kube::Client& client, const Subject& subject, Duration since,
                       const std::function<void(PodTeardown)>& each);
Result<std::vector<PodTeardown>> podRecordsOf(const kube::Client& client, const Subject& subject,
                                              Duration since);
Result<std::vector<NodeTeardown>> nodeRecordsOf(const kube::Client& client, const Subject& subject,
                                                Duration since);

// Returns the subject's pods that exist now.
Result<std::vector<Pod>> podsOf(const kube::Client& client, const Subject& subject);

}  // namespace ebb::cli
