// Running totals by quota. Entering or striking a pod costs the same in a cluster of any size.
#pragma once

#include <set>

#include "controller/quota/model/tree.h"

namespace ebb::quota {

// Amounts by resource, wide enough that taking back an absurd request restores the total exactly.
class Sum {
 public:
  void add(const Resources& amounts, int sign = 1);
  void add(const Sum& other);

  // Saturating, and without zeros.
  [[nodiscard]] Resources of(const Resources& names) const;
  [[nodiscard]] bool empty() const { return amounts_.empty(); }

 private:
  std::map<std::string, __int128, std::less<>> amounts_;
};

// Claimed: admitted, with its gate still on. Admitted: past the gate, or never had it, and has no node yet.
EBB_NAMED_ENUM(PodQuotaState, Released, Waiting, Claimed, Admitted, Bound)

struct Usage {
  Sum request;   // all pods
  Sum admitted;  // all but the waiting
  Sum used;      // the bound
};

struct Totals {
  Usage all;
  Usage nonPreemptible;
};

// Higher priority first, then older first.
struct AdmissionOrder {
  bool operator()(const PodPtr& a, const PodPtr& b) const;
};

using Queue = std::set<PodPtr, AdmissionOrder>;

class UsageTotals {
 public:
  void add(const PodPtr& pod, PodQuotaState podState) { update(pod, podState, 1); }
  // Undoes an `enter` of the same arguments.
  void remove(const PodPtr& pod, PodQuotaState podState) { update(pod, podState, -1); }

  // Moves totals, not pods: its cost follows the number of namespaces and of waiting pods.
  void setTree(Tree tree);

  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] const Totals& of(const std::string& quota) const;
  // By quota; none is empty.
  [[nodiscard]] const std::map<std::string, Queue>& queues() const { return queues_; }

 private:
  void update(const PodPtr& pod, PodQuotaState podState, int sign);

  Tree tree_;
  std::map<Origin, Totals> byOrigin_;
  std::map<std::string, Totals> byQuota_;
  std::map<std::string, Queue> queues_;
};

}  // namespace ebb::quota
