#include "controller/quota/model/admission.h"

#include "kube/quantity.h"

namespace ebb::quota {
namespace {

std::vector<Shortfall> shortfallsOf(const Resources& charge, const Resources& held, const Resources& limit) {
  std::vector<Shortfall> shortfalls;
  for (const auto& [resource, asked] : charge) {
    Shortfall entry{resource, asked, valueOf(held, resource), valueOf(limit, resource)};
    if (entry.asked > entry.limit - entry.held) shortfalls.push_back(std::move(entry));
  }
  return shortfalls;
}

Decision judge(const PodPtr& pod, const Resources& charge, const QuotaSpec& spec, const QuotaUsage& usage) {
  if (auto over = shortfallsOf(charge, {}, spec.max); !over.empty())
    return {pod, Verdict::OverMax, std::move(over)};
  if (auto over = shortfallsOf(charge, usage.nonPreemptibleAdmitted, spec.min);
      !over.empty() && !isPreemptible(*pod))
    return {pod, Verdict::OverMin, std::move(over)};
  auto over = shortfallsOf(charge, usage.admitted, usage.report.runtime);
  return {pod, over.empty() ? Verdict::Fits : Verdict::OverRuntime, std::move(over)};
}

}  // namespace

std::string whyClosed(const TreeNode& node, const ElasticQuota* object) {
  if (node.spec.isParent) return "it is a parent, and only its children may have pods";
  if (object != nullptr && object->claimsAreNewer)
    return "a newer release of ebbtrace wrote its annotation ebbtrace.io/quota-claims";
  return node.fault;
}

std::vector<Decision> decide(const QuotaSpec& spec, QuotaUsage usage, const Queue& queue, size_t most) {
  std::vector<Decision> decisions;
  size_t fitting = 0;
  for (const PodPtr& pod : queue) {
    if (fitting == most) break;
    Resources charge = withoutZeros(pod->requests);
    std::erase_if(charge, [&](const auto& entry) { return !spec.max.contains(entry.first); });
    const Verdict verdict = decisions.emplace_back(judge(pod, charge, spec, usage)).verdict;
    if (verdict == Verdict::OverRuntime) break;
    if (verdict != Verdict::Fits) continue;
    ++fitting;
    kube::addTo(usage.admitted, charge);
    if (!isPreemptible(*pod)) kube::addTo(usage.nonPreemptibleAdmitted, charge);
  }
  return decisions;
}

}  // namespace ebb::quota
