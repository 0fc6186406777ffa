// Reads what `ebb check` knows of workloads. It keeps one pod of each, so its memory does not grow with
// replicas.
#pragma once

#include <unordered_map>

#include "cli/lookup.h"
#include "diagnosis/forecast/risks.h"

namespace ebb::cli {

class RiskReader {
 public:
  explicit RiskReader(kube::Client client) : client_(std::move(client)) {}

  // Call this first. It returns what it read. `node` is empty for all nodes.
  Result<std::vector<NodeTracer>> readTracers(const std::string& node = "");
  void addPod(Pod pod);
  // Adds the subject's pods.
  Result<> readPods(const Subject& subject);
  // Returns the risks of the added pods' workloads, by the key of their history. Call it once.
  Result<std::map<std::string, diagnosis::WorkloadRisks>> finish(const Subject& scope);

  // Says what could not be checked.
  [[nodiscard]] const std::vector<std::string>& unknowns() const { return unknowns_; }

 private:
  struct Entry {
    diagnosis::RunningWorkload workload;
    std::string sampledRevision;
    std::optional<WallTime> sampledCreatedAt;
  };

  Result<> addServicesAndBudgets(const std::string& ns);
  [[nodiscard]] bool specDiffers(const Pod& pod, const std::string& earlierRevision);

  kube::Client client_;
  std::unordered_map<std::string, std::vector<DeafContainer>> sampled_;  // by the pod's UID
  std::map<std::string, Entry> workloads_;
  std::vector<std::string> unknowns_;
  size_t specsCompared_ = 0;
};

}  // namespace ebb::cli
