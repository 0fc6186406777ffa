// Reads the WorkloadHistories of a subject. They answer for a user who may not read the records, and for
// records that have expired.
#pragma once

#include "cli/past_records.h"

namespace ebb::cli {

// Says what a user who may read only the histories is missing.
inline constexpr const char* kOnlyHistories =
    "This comes from the workloads' histories, which list the latest stops. The records also have older "
    "stops, callers, and the details of causes on the node. The role ebb-viewer can read them.";

// Passes each history that may have stops of the subject. It passes none if the CRD is not installed.
Result<> eachHistory(const kube::Client& client, const Subject& subject,
                     const std::function<void(WorkloadHistory)>& each);

// The same, but for a selector it passes only the histories of the pods that it selects now.
Result<> eachHistoryOfPods(const kube::Client& client, const Subject& subject,
                           const std::function<void(const WorkloadHistory&)>& each);

// Returns the subject's stops that the histories list, as much of a record as they hold. The oldest comes
// first.
Result<std::vector<PodTeardown>> listedStops(const kube::Client& client, const Subject& subject,
                                             Duration since);

struct SubjectHistories {
  std::map<std::string, WorkloadHistory> byKey;
  bool whole = true;  // false if each is only the part that belongs to a pod, a node or one run of a CronJob
  bool recordsDenied = false;
};

enum class ReadRecords : uint8_t { Always, IfNeeded };

// Returns the histories of the subject, with those of its records that the user may read. Histories alone are
// enough for a whole workload or namespace, unless there are none. `pods` are those of a selector.
Result<SubjectHistories> historiesOf(const kube::Client& client, const Subject& subject, Duration since,
                                     const std::vector<Pod>& pods, ReadRecords records);

// Returns the history with that owner, which is empty if it is new.
WorkloadHistory& historyIn(SubjectHistories& histories, const std::string& ns, const Workload& owner);

// Fails with NotFound if the subject had no teardown and no restart in that time.
Result<printers::WorkloadReport> findWorkloadTeardowns(const kube::Client& client, const Subject& subject,
                                                       Duration since);

// Returns a report for each of the subject's workloads that had a teardown or a restart in that time.
Result<std::vector<printers::WorkloadReport>> findTeardownsByWorkload(const kube::Client& client,
                                                                      const Subject& subject, Duration since);

}  // namespace ebb::cli
