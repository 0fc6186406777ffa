#include "controller/quota/model/runtime.h"

#include <algorithm>

#include "kube/quantity.h"

namespace ebb::quota {
namespace {

using Wide = __int128;
using UsageByQuota = std::map<std::string, QuotaUsage>;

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
          .nonPreemptibleAdmitted = totals.nonPreemptible.admitted.of(max)};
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

void gather(const Tree& tree, const TreeNode& parent, UsageByQuota& usages) {
  Report& report = usages.at(parent.name).report;
  const auto add = [&](Resources& sum, Resources more) {
    std::erase_if(more, [&](const auto& entry) { return !parent.spec.max.contains(entry.first); });
    kube::addTo(sum, more);
  };
  for (const std::string& name : parent.children) {
    const Report& child = usages.at(name).report;
    add(report.childRequest, wantOf(tree.at(name).spec, child.request));
    add(report.used, child.used);
    add(report.nonPreemptibleRequest, child.nonPreemptibleRequest);
    add(report.nonPreemptibleUsed, child.nonPreemptibleUsed);
  }
  report.request = requestOf(parent.spec, report.childRequest);
}

void distribute(const Tree& tree, const TreeNode& parent, UsageByQuota& usages) {
  for (const auto& [resource, pool] : usages.at(parent.name).report.runtime) {
    std::vector<Bid> bids;
    for (const std::string& name : parent.children) {
      const QuotaSpec& spec = tree.at(name).spec;
      const int64_t request = valueOf(usages.at(name).report.request, resource);
      bids.push_back({valueOf(spec.min, resource), std::min(request, valueOf(spec.max, resource)),
                      valueOf(spec.weight, resource)});
    }
    const std::vector<int64_t> shares = share(pool, bids);
    for (size_t i = 0; i < shares.size(); ++i) {
      if (shares[i] > 0) usages.at(parent.children[i]).report.runtime[resource] = shares[i];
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
  usages.at(kRootQuota).report.runtime = rootPool(tree, allocatable, usages);
  for (const std::string& name : order) distribute(tree, tree.at(name), usages);
  return usages;
}

}  // namespace ebb::quota
