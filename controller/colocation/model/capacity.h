// Calculates a node's batch and mid resources. The result keeps every step, so that `ebb explain` can show
// it.
#pragma once

#include "controller/colocation/model/colocation.h"
#include "controller/colocation/model/kinds.h"
#include "controller/colocation/model/reservations.h"

namespace ebb::colocation {

// This annotation of a Node holds its batch resources before the share of other schedulers is subtracted.
inline constexpr const char* kOriginAnnotation = "node.koordinator.sh/originExtendedAllocatable";

// A Reported pod is running or pending and has an entry in the usage report. An Unreported pod has no entry,
// so its request counts as its usage. A Departed pod has an entry but has finished or was removed, and its
// processes may still run.
EBB_NAMED_ENUM(ChargeSource, Reported, Unreported, Departed)

// A charge is the amount that one high-priority pod subtracts from the batch resources.
struct Charge {
  std::string pod;
  ChargeSource standing = ChargeSource::Reported;
  Amount amount;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(pod, standing, amount); }
};

EBB_NAMED_ENUM(Policy, usage, request, maxUsageRequest)  // NOLINT(readability-identifier-naming)

struct Batch {
  Policy cpuPolicy = Policy::usage;
  Policy memoryPolicy = Policy::usage;
  Amount margin;
  Amount system;    // includes host applications of prod and mid priority
  Amount withheld;  // the larger of `system` and the reservation
  Amount pods;
  std::vector<Charge> charges;
  Amount uncapped;
  Amount origin;  // `uncapped` after the cap is applied
  Amount thirdParty;
  Amount offered;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(cpuPolicy, memoryPolicy, margin, system, withheld, pods, charges, uncapped, origin, thirdParty,
               offered);
  }
};

struct Mid {
  bool fixed = false;  // a fixed share of the capacity, regardless of usage
  Amount reclaimable;
  Amount unused;
  Amount unallocated;
  Amount ofUnallocated;
  Amount cap;
  Amount offered;

  static void fields(auto& self, auto&& field) {
    field("static", self.fixed);
    EBB_FIELDS(reclaimable, unused, unallocated, ofUnallocated, cap, offered);
  }
};

struct CapacityResult {
  WallTime reportedAt;
  WallTime staleAfter;
  Amount capacity;
  Amount reserved;  // the larger of the kubelet's reservation and the annotation's
  Batch batch;
  Mid mid;

  // Returns the amounts under their resource names in a Node's status.
  [[nodiscard]] Resources resources() const;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(reportedAt, staleAfter, capacity, reserved, batch, mid);
  }
};

using Pods = std::vector<std::shared_ptr<const Pod>>;

// `metric` may be null. An error says why the node offers nothing.
Result<CapacityResult> computeCapacity(const kube::Node& node, const Pods& pods, const NodeMetric* metric,
                                       const Strategy& strategy, WallTime now);

// Returns only the batch and mid resources.
Resources extendedResourcesIn(const Resources& resources);

// Returns true if a key was added or removed, or a value changed by more than the fraction `threshold`.
bool differsMuch(const Resources& before, const Resources& after, double threshold);

}  // namespace ebb::colocation
