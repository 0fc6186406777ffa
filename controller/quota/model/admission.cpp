#include "controller/quota/model/admission.h"

#include "kube/quantity.h"

namespace ebb::quota {
namespace {

Resources chargeOf(const Pod& pod, const QuotaSpec& spec) {
  Resources charge = withoutZeros(pod.requests);
  std::erase_if(charge, [&](const auto& entry) { return !spec.max.contains(entry.first); });
  return charge;
}

std::vector<Shortfall> shortfallsOf(const Resources& charge, const Resources& held, const Resources& limit) {
  std::vector<Shortfall> shortfalls;
  for (const auto& [resource, asked] : charge) {
    Shortfall entry{resource, asked, valueOf(held, resource), valueOf(limit, resource)};
    if (entry.asked > entry.limit - entry.held) shortfalls.push_back(std::move(entry));
  }
  return shortfalls;
}

// Returns a decision if no amount of runtime would admit the pod now.
std::optional<Decision> judgeByBounds(const PodPtr& pod, const Resources& charge, const QuotaSpec& spec,
                                      const QuotaUsage& usage) {
  if (auto over = shortfallsOf(charge, {}, usage.ceiling); !over.empty())
    return Decision{pod, Verdict::OverMax, std::move(over)};
  if (isPreemptible(*pod)) return std::nullopt;
  auto over = shortfallsOf(charge, usage.nonPreemptibleAdmitted, spec.min);
  std::erase_if(over, [&](const Shortfall& each) { return !spec.min.contains(each.resource); });
  return over.empty() ? std::nullopt : std::optional(Decision{pod, Verdict::OverMin, std::move(over)});
}

void countAsAdmitted(const Pod& pod, const Resources& charge, QuotaUsage& usage) {
  kube::addTo(usage.admitted, charge);
  if (!isPreemptible(pod)) kube::addTo(usage.nonPreemptibleAdmitted, charge);
}

}  // namespace

std::string whyClosed(const TreeNode& node) {
  if (node.spec.isParent) return "it is a parent, and only its children may have pods";
  if (node.claimsAreNewer) return "a newer release of ebbtrace wrote its annotation ebbtrace.io/quota-claims";
  return node.fault;
}

std::vector<Decision> decide(const QuotaSpec& spec, QuotaUsage usage, const Queue& queue, size_t most) {
  std::vector<Decision> decisions;
  size_t fitting = 0;
  for (const PodPtr& pod : queue) {
    if (fitting == most) break;
    const Resources charge = chargeOf(*pod, spec);
    if (auto refusal = judgeByBounds(pod, charge, spec, usage)) {
      decisions.push_back(std::move(*refusal));
      continue;
    }
    auto over = shortfallsOf(charge, usage.admitted, usage.report.runtime);
    const bool fits = over.empty();
    decisions.push_back({pod, fits ? Verdict::Fits : Verdict::OverRuntime, std::move(over)});
    if (!fits) break;
    ++fitting;
    countAsAdmitted(*pod, charge, usage);
  }
  return decisions;
}

Demand demandOf(const TreeNode& node, const QuotaUsage& usage, const Queue& queue, const Resources& pool) {
  if (!whyClosed(node).empty()) return {usage.admitted, usage.admitted};
  QuotaUsage supposed = usage;
  std::optional<Resources> usable;
  for (const PodPtr& pod : queue) {
    const Resources charge = chargeOf(*pod, node.spec);
    if (judgeByBounds(pod, charge, node.spec, supposed)) continue;
    if (!usable && !shortfallsOf(charge, {}, pool).empty()) usable = supposed.admitted;
    countAsAdmitted(*pod, charge, supposed);
  }
  return {usable.value_or(supposed.admitted), supposed.admitted};
}

}  // namespace ebb::quota
