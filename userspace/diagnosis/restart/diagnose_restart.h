// Turns the observations of a container that was ended while its pod went on into a record. This code does no
// I/O.
#pragma once

#include "diagnosis/phases.h"
#include "diagnosis/restart/trigger.h"

namespace ebb::diagnosis {

struct RestartDiagnosis {
  ContainerRestart record;  // its count is 1
  bool observed = false;    // see FoundTrigger
  BootTime lastStepAt;      // of the hook or the signal
  Moment emptied;
  bool clientsStillFail = false;
};

// `samples` has the reads and the inspections that were taken for the pod's restarts. Returns nothing if no
// hook, signal or OOM kill is ending the container, or has ended it.
std::optional<RestartDiagnosis> diagnoseRestart(const Timeline& timeline, const Timeline& samples,
                                                const ContainerRun& run, BootTime now,
                                                const Thresholds& thresholds);

}  // namespace ebb::diagnosis
