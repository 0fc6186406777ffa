// From what was observed of a pod to its record. Pure: the same observations, in any order and with
// any repeats, give the same record.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Diagnosis {
  PodTeardown record;
  Moment overdueAt;      // of the phase that it is in now; it may lie ahead
  Moment exitOverdueAt;  // if its processes have gone, and the API still says that it runs
};

// Nothing, unless the pod is being torn down.
std::optional<Diagnosis> diagnose(const Timeline& timeline, BootTime now, const Thresholds& thresholds);

// What a record says about the pod itself, given the first version of it that is deleting.
PodTeardown::Spec specOf(const Pod& pod, const std::string& nodeUid);

}  // namespace ebb::diagnosis
