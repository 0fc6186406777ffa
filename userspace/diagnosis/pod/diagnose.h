// Turns the observations of a pod into its record. This code does no I/O. The same observations give the same
// record, in any order and with any duplicates.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Diagnosis {
  PodTeardown record;
  Moment overdueAt;      // when the current phase becomes overdue; may be in the future
  Moment exitOverdueAt;  // set if the processes have exited but the API shows the pod as running
};

// Returns nothing if the pod is not terminating.
std::optional<Diagnosis> diagnose(const Timeline& timeline, BootTime now, const Thresholds& thresholds);

// Builds a record's spec from the first version of the Pod that has a deletionTimestamp.
PodTeardown::Spec specOf(const Pod& pod, const std::string& nodeUid);

}  // namespace ebb::diagnosis
