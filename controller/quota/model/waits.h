// Says why the pods in a quota's queue wait. `ebb explain` and the pods' Events use the same words.
#pragma once

#include "controller/quota/model/admission.h"

namespace ebb::quota {

struct Wait {
  std::string reason;  // one word for scripts: a Verdict, Behind, Closed or StandingDown
  std::string detail;
  std::vector<Shortfall> shortfalls;  // of this pod, or of the pod that blocks it
};

// Every gated pod waits for this reason while koord-scheduler is active.
Wait standingDown();

// Decides a whole queue once. Each `index` is a pod's place in that queue, starting at 0.
class Waits {
 public:
  Waits(const TreeNode& node, const QuotaUsage& usage, const Queue& queue);

  [[nodiscard]] std::string_view reasonAt(size_t index) const;
  // If `readerNs` is set, the text names no pod of another namespace.
  [[nodiscard]] Wait at(size_t index, const std::string& readerNs = "") const;

 private:
  [[nodiscard]] std::string detailOf(const Decision& decision) const;

  Resources max_;
  std::string closed_;
  std::vector<Decision> decisions_;
};

// Returns the amount as a Kubernetes quantity, such as "500m" or "2Gi".
std::string quantityOf(const std::string& resource, int64_t amount);
// Returns text such as "cpu: 1 asked + 2 held > 2".
std::string describe(const Shortfall& shortfall);

}  // namespace ebb::quota
