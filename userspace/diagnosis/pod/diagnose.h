// Turns the observations of a pod into its record. This code does no I/O. The same observations give the same
// record, in any order and with any duplicates.
#pragma once

#include "diagnosis/pod/phase_intervals.h"

namespace ebb::diagnosis {

struct Diagnosis {
  std::string stop;  // its name
  PodTeardown record;
  Moment overdueAt;  // when the current phase becomes overdue; may be in the future
  // When the controller needs a record to count the pod's quota. The API shows a stopped pod as running, or
  // has removed a pod that may still start.
  Moment quotaRecordAt;
  bool awaitsKubelet = false;  // the Pod object is removed, but a container may still start
  bool routine = false;        // a Job's pod is completing, and its sidecars have no cause; it gets no record
};

// Diagnoses the stop of the whole pod. Returns nothing if the pod is not terminating.
std::optional<Diagnosis> diagnose(const Timeline& timeline, BootTime now, const Thresholds& thresholds);

// Finds the causes and the harms of a stop, and puts them into words.
PodTeardown::Status statusOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                             const Thresholds& thresholds);

// Builds a record's spec from the first version of the Pod that has a deletionTimestamp.
PodTeardown::Spec specOf(const Pod& pod, const std::string& nodeUid);

// Returns the labels by which `-l` selects the pod's record.
Labels recordLabelsOf(const Pod& pod);

}  // namespace ebb::diagnosis
