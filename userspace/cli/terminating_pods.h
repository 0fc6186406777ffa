// Finds the teardowns of pods that are open now, with or without a record.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

struct TerminatingPods {
  std::vector<Pod> pods;  // all pods of the namespace
  std::vector<PodTeardown>
      records;                 // one for each that is terminating, and for each whose processes outlive it
  bool recordsDenied = false;  // the histories were read instead
};

// An empty `ns` stands for all namespaces. A pod without a current record is diagnosed from the API.
Result<TerminatingPods> findTerminatingPods(const kube::Client& client, const std::string& ns);

}  // namespace ebb::cli
