#include "controller/quota/model/runtime.h"

#include <algorithm>

#include "kube/quantity.h"

namespace ebb::quota {
namespace {

using Wide = __int128;
using UsageByQuota = std::map<std::string, QuotaUsage>;
using DemandByQuota = std::map<std::string, Demand>;

// Divides `spare` by weight among the quotas that want more, and returns the amount that they did not need.
Wide offer(Wide spare, const std::vector<Bid>& bids, std::vector<int64_t>& shares) {
  Wide weights = 0;
  for (size_t i = 0; i < bids.size(); ++i) weights += shares[i] < bids[i].want ? bids[i].weight : 0;
  if (weights == 0) return 0;
  Wide excess = 0;
  for (size_t i = 0; i < bids.size(); ++i) {
    if (shares[i] >= bids[i].want) continue;
    const Wide offered = shares[i] + (spare * bids[i].weight + weights / 2) / weights;
    shares[i] = static_cast<int64_t>(std::min<Wide>(offered, bids[i].want));
    excess += offered - shares[i];
  }
  return excess;
}

QuotaUsage ownUsage(const TreeNode& node, const Totals& totals) {
  const Resources& max = node.spec.max;
  return {.report = {.used = totals.all.used.of(max),
                     .childRequest = node.spec.isParent ? Resources() : totals.all.request.of(max),
                     .nonPreemptibleRequest = totals.nonPreemptible.request.of(max),
                     .nonPreemptibleUsed = totals.nonPreemptible.used.of(max)},
          .admitted = totals.all.admitted.of(max),
          .nonPreemptibleAdmitted = totals.nonPreemptible.admitted.of(max),
          .ceiling = max};
}

Resources requestOf(const QuotaSpec& spec, Resources childRequest) {
  if (spec.lends) return childRequest;
  for (const auto& [name, min] : spec.min) childRequest[name] = std::max(childRequest[name], min);
  return withoutZeros(std::move(childRequest));
}

Resources wantOf(const QuotaSpec& spec, Resources request) {
  for (auto& [name, amount] : request) amount = std::min(amount, valueOf(spec.max, name));
  return withoutZeros(std::move(request));
}

// Adds only the resources in the parent's max.
void addToParent(const TreeNode& parent, Resources& sum, Resources more) {
  std::erase_if(more, [&](const auto& entry) { return !parent.spec.max.contains(entry.first); });
  kube::addTo(sum, more);
}

void gather(const Tree& tree, const TreeNode& parent, UsageByQuota& usages) {
  Report& report = usages.at(parent.name).report;
  for (const std::string& name : parent.children) {
    const Report& child = usages.at(name).report;
    addToParent(parent, report.childRequest, wantOf(tree.at(name).spec, child.request));
    addToParent(parent, report.used, child.used);
    addToParent(parent, report.nonPreemptibleRequest, child.nonPreemptibleRequest);
    addToParent(parent, report.nonPreemptibleUsed, child.nonPreemptibleUsed);
  }
  report.request = requestOf(parent.spec, report.childRequest);
}

void lowerCeilings(const TreeNode& parent, UsageByQuota& usages) {
  if (parent.name == kRootQuota) return;
  for (const std::string& name : parent.children) {
    for (auto& [resource, most] : usages.at(name).ceiling)
      most = std::min(most, valueOf(usages.at(parent.name).ceiling, resource));
  }
}

// Returns each quota's demand, raised to its min if it does not lend, and capped by its max.
DemandByQuota demandsOf(const UsageTotals& totals, const UsageByQuota& usages, const Resources& pool) {
  const Tree& tree = totals.tree();
  DemandByQuota demands;
  std::for_each(tree.topDown().rbegin(), tree.topDown().rend(), [&](const std::string& name) {
    const TreeNode& node = tree.at(name);
    Demand demand =
        node.spec.isParent ? Demand() : demandOf(node, usages.at(name), totals.queueOf(name), pool);
    for (const auto part : {&Demand::usable, &Demand::withMoreNodes}) {
      for (const std::string& child : node.children) addToParent(node, demand.*part, demands.at(child).*part);
      demand.*part = wantOf(node.spec, requestOf(node.spec, demand.*part));
    }
    demands[name] = std::move(demand);
  });
  return demands;
}

void distribute(const Tree& tree, const TreeNode& parent, const DemandByQuota& demands,
                UsageByQuota& usages) {
  for (const auto& [resource, pool] : usages.at(parent.name).report.runtime) {
    std::vector<Bid> bids;
    for (const std::string& name : parent.children) {
      const QuotaSpec& spec = tree.at(name).spec;
      bids.push_back({valueOf(spec.min, resource), valueOf(demands.at(name).usable, resource),
                      valueOf(spec.weight, resource)});
    }
    const std::vector<int64_t> shares = share(pool, bids);
    // What no quota can use goes to the pods that wait for Nodes, so their runtime shows how much is missing.
    int64_t unused = pool;
    for (size_t i = 0; i < bids.size(); ++i) {
      unused = std::max<int64_t>(unused - shares[i], 0);
      const int64_t more = valueOf(demands.at(parent.children[i]).withMoreNodes, resource) - bids[i].want;
      bids[i] = {std::max<int64_t>(bids[i].min - shares[i], 0), more, bids[i].weight};
    }
    const std::vector<int64_t> extras = share(unused, bids);
    for (size_t i = 0; i < shares.size(); ++i) {
      if (const int64_t runtime = shares[i] + extras[i]; runtime > 0)
        usages.at(parent.children[i]).report.runtime[resource] = runtime;
    }
  }
}

Resources rootPool(const Tree& tree, const Sum& allocatable, const UsageByQuota& usages) {
  Resources wanted;
  for (const std::string& name : tree.at(kRootQuota).children) kube::addTo(wanted, tree.at(name).spec.max);
  Resources pool = allocatable.of(wanted);
  for (auto& [resource, amount] : pool) {
    for (const char* builtIn : {kSystemQuota, kDefaultQuota})
      amount = std::max<int64_t>(amount - valueOf(usages.at(builtIn).report.used, resource), 0);
  }
  return withoutZeros(std::move(pool));
}

}  // namespace

std::vector<int64_t> share(int64_t pool, const std::vector<Bid>& bids) {
  Wide mins = 0;
  for (const Bid& bid : bids) mins += bid.min;
  std::vector<int64_t> shares;
  Wide spare = pool;
  for (const Bid& bid : bids) {
    const int64_t min = mins > pool ? static_cast<int64_t>(Wide{bid.min} * pool / mins) : bid.min;
    // A quota that does not lend always wants at least its min, so it keeps its min.
    shares.push_back(std::min(bid.want, min));
    spare -= shares.back();
  }
  // The loop ends, because a round leaves an excess only if it fully satisfies at least one quota.
  while (spare > 0) spare = offer(spare, bids, shares);
  return shares;
}

UsageByQuota usageByQuota(const UsageTotals& totals, const Sum& allocatable) {
  const Tree& tree = totals.tree();
  UsageByQuota usages;
  for (const auto& [name, node] : tree.nodes()) {
    Report& report = (usages[name] = ownUsage(node, totals.of(name))).report;
    report.request = requestOf(node.spec, report.childRequest);
    if (node.builtIn()) report.runtime = withoutZeros(node.spec.max);
  }
  const auto& order = tree.topDown();
  std::for_each(order.rbegin(), order.rend(),
                [&](const std::string& name) { gather(tree, tree.at(name), usages); });
  for (const std::string& name : order) lowerCeilings(tree.at(name), usages);
  const Resources& pool = usages.at(kRootQuota).report.runtime = rootPool(tree, allocatable, usages);
  const DemandByQuota demands = demandsOf(totals, usages, pool);
  for (const std::string& name : order) distribute(tree, tree.at(name), demands, usages);
  return usages;
}

}  // namespace ebb::quota
