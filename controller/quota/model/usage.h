// Keeps running totals for each quota. Adding or removing a pod costs the same in a cluster of any size.
#pragma once

#include <set>

#include "controller/quota/model/tree.h"

namespace ebb::quota {

// Sums amounts by resource. It uses 128 bits, so that removing a huge request restores the total exactly.
class Sum {
 public:
  void add(const Resources& amounts, int sign = 1);
  void add(const Sum& other);

  // Returns the sums of the resources in `names`, limited to the range of int64_t and without zeros.
  [[nodiscard]] Resources of(const Resources& names) const;
  [[nodiscard]] bool empty() const { return amounts_.empty(); }

 private:
  std::map<std::string, __int128, std::less<>> amounts_;
};

// A Claimed pod is admitted but still has its gate. An Admitted pod has no gate and no node yet.
EBB_NAMED_ENUM(PodQuotaState, Released, Waiting, Claimed, Admitted, Bound)

struct Usage {
  Sum request;   // all pods
  Sum admitted;  // all pods except the waiting ones
  Sum used;      // the pods that are bound to a node
};

struct Totals {
  Usage all;
  Usage nonPreemptible;
};

struct QuotaUsage {
  Report report;
  Resources admitted;
  Resources nonPreemptibleAdmitted;
  Resources ceiling;  // its max, lowered to the max of each of its ancestors
};

// Sorts pods with higher priority first, and then older pods first.
struct AdmissionOrder {
  bool operator()(const PodPtr& a, const PodPtr& b) const;
};

using Queue = std::set<PodPtr, AdmissionOrder>;

class UsageTotals {
 public:
  void add(const PodPtr& pod, PodQuotaState podState) { update(pod, podState, 1); }
  // Reverses an `add` with the same arguments.
  void remove(const PodPtr& pod, PodQuotaState podState) { update(pod, podState, -1); }

  // Moves totals instead of single pods, so its cost depends on the number of namespaces and of waiting pods.
  void setTree(Tree tree);

  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] const Totals& of(const std::string& quota) const;
  [[nodiscard]] const Queue& queueOf(const std::string& quota) const;
  // The key is the quota's name. No queue is empty.
  [[nodiscard]] const std::map<std::string, Queue>& queues() const { return queues_; }

 private:
  void update(const PodPtr& pod, PodQuotaState podState, int sign);

  Tree tree_;
  std::map<Origin, Totals> byOrigin_;
  std::map<std::string, Totals> byQuota_;
  std::map<std::string, Queue> queues_;
};

}  // namespace ebb::quota
