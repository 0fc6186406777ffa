// Turns a workload's findings into one consistent change of its pod template. This code does no I/O.
#pragma once

#include "diagnosis/fix/pod_template.h"
#include "diagnosis/workload/summary.h"

namespace ebb::diagnosis {

struct FixEvidence {
  WorkloadSummary summary;        // of the revision that stopped last
  StringMap signals;              // the stop signal that each container got
  bool isOfTemplate = true;       // false if a later revision runs, and has not stopped yet
  std::vector<Restart> restarts;  // of the revision that runs now
};

struct FixStep {
  std::string change;
  std::string evidence;
};

struct FixPlan {
  PodTemplate fixed;
  std::vector<FixStep> patched;
  std::vector<FixStep> manual;  // only the image, the code or the node can change these
};

// The plan never lowers a setting, and a template that already has it gets no change.
FixPlan planFix(const PodTemplate& present, FixEvidence evidence, const ClusterFeatures& features);

}  // namespace ebb::diagnosis
