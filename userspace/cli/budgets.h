// Finds the pods whose eviction a PodDisruptionBudget would refuse.
#pragma once

#include "ebb/api/records.h"
#include "kube/core.h"

namespace ebb::cli {

// It lists the budgets, and the pods of a budget's namespace, at most once.
class BudgetReader {
 public:
  explicit BudgetReader(kube::Client client) : client_(std::move(client)) {}

  // Returns a cause, by pod UID, for each pod that two budgets select or whose budget allows no eviction.
  // With `inTurn`, it also includes pods whose budget allows fewer evictions than it has pods in `pods`.
  Result<std::map<std::string, Cause>> blocked(const std::vector<Pod>& pods, bool inTurn);

  // Call this after `blocked`.
  [[nodiscard]] bool selects(const Pod& pod) const;

 private:
  Result<Cause> shortfallOf(const kube::DisruptionBudget& budget, int64_t needed);

  kube::Client client_;
  std::optional<std::vector<std::shared_ptr<const kube::DisruptionBudget>>> budgets_;
  std::map<std::string, std::vector<std::shared_ptr<const Pod>>> podsByNamespace_;
};

}  // namespace ebb::cli
