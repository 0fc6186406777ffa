// Decides the harm NoReadyReplica. No agent can see it, so the controller adds it to the pod's record.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// The export of a record waits this long for a Service's outage to end.
inline constexpr Duration kAwaitReplicaFor = 2min;

// Describes the time from the stop of a workload's last ready pod until another was ready.
struct Outage {
  Duration length{};
  bool ended = false;
  bool hasClients = false;  // a Service selects the pod
};

// Adds the harm to the status of that pod's stop, or brings it up to date.
void addOutage(const Pod& pod, const Outage& outage, PodTeardown::Status& status);

// Ends an outage that nobody follows any more.
void closeOutage(PodTeardown::Status& status);

bool awaitsReplica(const PodTeardown::Status& status);

}  // namespace ebb::diagnosis
