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

Decision judge(const PodPtr& pod, const Resources& charge, const Terms& terms, const Balance& balance) {
  if (auto over = shortfallsOf(charge, {}, terms.max); !over.empty())
    return {pod, Verdict::OverMax, std::move(over)};
  if (auto over = shortfallsOf(charge, balance.nonPreemptibleAdmitted, terms.min);
      !over.empty() && !isPreemptible(*pod))
    return {pod, Verdict::OverMin, std::move(over)};
  auto over = shortfallsOf(charge, balance.admitted, balance.report.runtime);
  return {pod, over.empty() ? Verdict::Fits : Verdict::OverRuntime, std::move(over)};
}

}  // namespace

std::string whyClosed(const Branch& branch, const ElasticQuota* object) {
  if (branch.terms.isParent) return "it is a parent, and only its children may have pods";
  if (object != nullptr && object->claimsAreNewer)
    return "a newer release of ebbtrace wrote its annotation ebbtrace.io/quota-claims";
  return branch.fault;
}

std::vector<Decision> decide(const Terms& terms, Balance balance, const Queue& queue, size_t most) {
  std::vector<Decision> decisions;
  size_t fitting = 0;
  for (const PodPtr& pod : queue) {
    if (fitting == most) break;
    Resources charge = withoutZeros(pod->requests);
    std::erase_if(charge, [&](const auto& entry) { return !terms.max.contains(entry.first); });
    const Verdict verdict = decisions.emplace_back(judge(pod, charge, terms, balance)).verdict;
    if (verdict == Verdict::OverRuntime) break;
    if (verdict != Verdict::Fits) continue;
    ++fitting;
    kube::addTo(balance.admitted, charge);
    if (!isPreemptible(*pod)) kube::addTo(balance.nonPreemptibleAdmitted, charge);
  }
  return decisions;
}

}  // namespace ebb::quota
