// How much of a node may be lent to batch and mid work, with every step kept so that it can be shown.
#pragma once

#include "controller/colocation/model/colocation.h"
#include "controller/colocation/model/kinds.h"
#include "controller/colocation/model/reservations.h"

namespace ebb::colocation {

// Reported: a live pod with an entry in the report. Unreported: one without, which counts as its
// request. Departed: an entry whose pod has finished or gone, and may still run.
EBB_NAMED_ENUM(ChargeSource, Reported, Unreported, Departed)

// What one pod of high priority takes from batch work.
struct Charge {
  std::string pod;
  ChargeSource standing = ChargeSource::Reported;
  Amount amount;

  static void fields(auto& self, auto&& field) {
    field("pod", self.pod);
    field("standing", self.standing);
    field("amount", self.amount);
  }
};

EBB_NAMED_ENUM(Policy, usage, request, maxUsageRequest)  // NOLINT(readability-identifier-naming)

struct Batch {
  Policy cpuPolicy = Policy::usage;
  Policy memoryPolicy = Policy::usage;
  Amount margin;
  Amount system;    // with host applications of prod and mid priority
  Amount withheld;  // for the system: the larger of that and the reservation
  Amount pods;
  std::vector<Charge> charges;
  Amount uncapped;
  Amount origin;  // capped
  Amount thirdParty;
  Amount offered;

  static void fields(auto& self, auto&& field) {
    field("cpuPolicy", self.cpuPolicy);
    field("memoryPolicy", self.memoryPolicy);
    field("margin", self.margin);
    field("system", self.system);
    field("withheld", self.withheld);
    field("pods", self.pods);
    field("charges", self.charges);
    field("uncapped", self.uncapped);
    field("origin", self.origin);
    field("thirdParty", self.thirdParty);
    field("offered", self.offered);
  }
};

struct Mid {
  bool fixed = false;  // a share of the capacity, whatever is used
  Amount reclaimable;
  Amount unused;
  Amount unallocated;
  Amount ofUnallocated;
  Amount cap;
  Amount offered;

  static void fields(auto& self, auto&& field) {
    field("static", self.fixed);
    field("reclaimable", self.reclaimable);
    field("unused", self.unused);
    field("unallocated", self.unallocated);
    field("ofUnallocated", self.ofUnallocated);
    field("cap", self.cap);
    field("offered", self.offered);
  }
};

struct CapacityResult {
  WallTime reportedAt;
  WallTime staleAfter;
  Amount capacity;
  Amount reserved;  // the larger of the kubelet's reservation and the annotation's
  Batch batch;
  Mid mid;

  // By their names on a Node.
  [[nodiscard]] Resources resources() const;

  static void fields(auto& self, auto&& field) {
    field("reportedAt", self.reportedAt);
    field("staleAfter", self.staleAfter);
    field("capacity", self.capacity);
    field("reserved", self.reserved);
    field("batch", self.batch);
    field("mid", self.mid);
  }
};

using Pods = std::vector<std::shared_ptr<const Pod>>;

// `metric` may be null. An error says why the node offers nothing.
Result<CapacityResult> computeCapacity(const kube::Node& node, const Pods& pods, const NodeMetric* metric,
                                       const Strategy& strategy, WallTime now);

// Those of a Node's resources that are batch or mid.
Resources extendedResourcesIn(const Resources& resources);

// Whether a key comes or goes, or a value moves by more than `threshold` of what it was.
bool differsMuch(const Resources& before, const Resources& after, double threshold);

}  // namespace ebb::colocation
