#include "controller/colocation/model/capacity.h"

#include <cmath>

namespace ebb::colocation {
namespace {

// Calculates in floating point and truncates, so that the result is exactly the same as Koordinator's.
int64_t share(int64_t whole, int64_t percent) {
  constexpr auto kLimit = static_cast<double>(Amount::kMax);
  return static_cast<int64_t>(
      std::clamp(static_cast<double>(whole) * (static_cast<double>(percent) / 100), -kLimit, kLimit));
}

Amount share(Amount whole, int64_t cpuPercent, int64_t memoryPercent) {
  return {share(whole.cpu, cpuPercent), share(whole.memory, memoryPercent)};
}

bool isLive(const Pod& pod) { return pod.phase == PodPhase::Running || pod.phase == PodPhase::Pending; }

// A new pod can reuse a name, and must not inherit the old pod's usage.
bool describes(const Usage& entry, const Pod& pod, WallTime reportedAt) {
  return entry.uid.empty() ? pod.meta.createdAt <= reportedAt : entry.uid == pod.meta.uid;
}

Amount chargeFor(const Batch& batch, Amount request, Amount usage) {
  const auto under = [&](Policy policy) {
    if (policy == Policy::request) return request;
    return policy == Policy::usage ? usage : larger(request, usage);
  };
  return {under(batch.cpuPolicy).cpu, under(batch.memoryPolicy).memory};
}

std::vector<Charge> chargesOf(const Pods& pods, const Report& report, const Batch& batch) {
  std::multimap<std::string, const Usage*> unclaimed;
  for (const Usage& entry : report.pods) unclaimed.emplace(keyOf(entry.ns, entry.name), &entry);
  std::vector<Charge> charges;
  for (const auto& pod : pods) {
    if (!isLive(*pod)) continue;
    const auto [first, end] = unclaimed.equal_range(pod->meta.key());
    const auto entry =
        std::find_if(first, end, [&](const auto& each) { return describes(*each.second, *pod, report.at); });
    const bool reported = entry != end;
    const Amount request = Amount::of(pod->requests);
    Amount usage = reported ? entry->second->amount : request;
    if (reported) unclaimed.erase(entry);
    if (!isHigh(priorityOf(*pod))) continue;
    // An LSE pod has exclusive cores, so they count even when they are idle.
    if (qosOf(*pod) == Qos::LSE && batch.cpuPolicy == Policy::usage) usage.cpu = request.cpu;
    charges.push_back({pod->meta.key(), reported ? ChargeSource::Reported : ChargeSource::Unreported,
                       chargeFor(batch, request, usage)});
  }
  for (const auto& [key, entry] : unclaimed) {
    if (isHigh(entry->priority))
      charges.push_back({key, ChargeSource::Departed, chargeFor(batch, {}, entry->amount)});
  }
  return charges;
}

Amount hostUsage(const Report& report, Priority priority) {
  Amount total;
  for (const Usage& application : report.hostApplications) {
    if (application.priority == priority) total += application.amount;
  }
  return total;
}

Batch batchOf(const CapacityResult& offer, const kube::Node& node, const Pods& pods, const Report& report,
              const Strategy& strategy) {
  Batch batch{
      .cpuPolicy = strategy.cpuPolicy == "maxUsageRequest" ? Policy::maxUsageRequest : Policy::usage,
      .memoryPolicy = enumNamed<Policy>(strategy.memoryPolicy).value_or(Policy::usage),
      .margin = share(offer.capacity, 100 - strategy.cpuReclaimPercent, 100 - strategy.memoryReclaimPercent),
      .system = report.system + hostUsage(report, Priority::Prod) + hostUsage(report, Priority::Mid)};
  batch.withheld = larger(batch.system, offer.reserved);
  if (batch.memoryPolicy == Policy::request) batch.withheld.memory = offer.reserved.memory;
  batch.charges = chargesOf(pods, report, batch);
  for (const Charge& charge : batch.charges) batch.pods += charge.amount;
  batch.uncapped = (offer.capacity - batch.margin - batch.withheld - batch.pods).bounded();

  const auto cap = [](int64_t whole, std::optional<int64_t> percent) {
    return percent ? share(whole, *percent) : Amount::kMax;
  };
  batch.origin = smaller(batch.uncapped, {cap(offer.capacity.cpu, strategy.batchCpuCapPercent),
                                          cap(offer.capacity.memory, strategy.batchMemoryCapPercent)});
  batch.thirdParty = thirdPartyBatch(node).value_or(Amount());
  batch.offered = (batch.origin - batch.thirdParty).bounded();
  return batch;
}

Mid midOf(const CapacityResult& offer, const Pods& pods, const Report& report, const Strategy& strategy) {
  Amount requested;
  for (const auto& pod : pods) {
    if (isLive(*pod) && priorityOf(*pod) == Priority::Prod) requested += Amount::of(pod->requests);
  }
  const Amount withheld = larger(offer.reserved, report.system + hostUsage(report, Priority::Prod));
  Mid mid{.fixed = strategy.midMode == "static",
          .reclaimable = report.prodReclaimable,
          .unused = report.node ? (offer.capacity - *report.node).bounded() : Amount(),
          .unallocated = (offer.capacity - withheld - requested).bounded(),
          .cap = share(offer.capacity, strategy.midCpuCapPercent, strategy.midMemoryCapPercent)};
  mid.ofUnallocated = share(mid.unallocated, strategy.midUnallocatedPercent, strategy.midUnallocatedPercent);
  const Amount uncapped =
      mid.fixed ? share(offer.capacity, strategy.midStaticCpuPercent, strategy.midStaticMemoryPercent)
                : smaller(mid.reclaimable, mid.unused) + mid.ofUnallocated;
  mid.offered = smaller(uncapped, mid.cap);
  return mid;
}

}  // namespace

Resources CapacityResult::resources() const {
  return {{kBatchCpu, batch.offered.cpu},
          {kBatchMemory, batch.offered.memory},
          {kMidCpu, mid.offered.cpu},
          {kMidMemory, mid.offered.memory}};
}

Result<CapacityResult> computeCapacity(const kube::Node& node, const Pods& pods, const NodeMetric* metric,
                                       const Strategy& strategy, WallTime now) {
  if (!strategy.enable) return fail(Fault::Invalid, "colocation is disabled for it");
  if (metric == nullptr)
    return fail(Fault::NotFound, "it has no NodeMetric; run ebb-controller with --enable=slo");
  if (!metric->report)
    return fail(Fault::NotFound, "its usage has not been reported; run ebb-agent with --enable=report");
  const Report& report = *metric->report;
  // The first comparison uses only the API server's clock, so a slow clock on the node cannot cause this
  // error.
  if (metric->meta.createdAt < node.meta.createdAt && report.at < node.meta.createdAt)
    return fail(Fault::Expired, "the last usage report is from an earlier Node of this name");
  CapacityResult offer{.reportedAt = report.at,
                       .staleAfter = after(report.at, timesOf(strategy.degradeMinutes, 1min)),
                       .capacity = Amount::of(node.capacity)};
  if (now > offer.staleAfter) {
    return fail(Fault::Expired, "its usage was last reported at {}, over {} ago", formatSeconds(report.at),
                counted(static_cast<size_t>(strategy.degradeMinutes), "minute"));
  }
  offer.reserved =
      larger(offer.capacity - Amount::of(node.allocatable), annotatedReservation(node).value_or(Amount()));
  offer.batch = batchOf(offer, node, pods, report, strategy);
  offer.mid = midOf(offer, pods, report, strategy);
  return offer;
}

Resources extendedResourcesIn(const Resources& resources) {
  Resources extended;
  for (const char* name : kExtendedResources) {
    if (const auto found = resources.find(name); found != resources.end()) extended.insert(*found);
  }
  return extended;
}

bool differsMuch(const Resources& before, const Resources& after, double threshold) {
  return !std::ranges::equal(before, after, [&](const auto& old, const auto& fresh) {
    const auto was = static_cast<double>(old.second);
    return old.first == fresh.first && std::abs(static_cast<double>(fresh.second) - was) <= was * threshold;
  });
}

}  // namespace ebb::colocation
