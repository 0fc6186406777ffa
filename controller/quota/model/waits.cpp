#include "controller/quota/model/waits.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "kube/quantity.h"

namespace ebb::quota {

Wait standingDown() {
  return {"StandingDown",
          fmt::format(
              "koord-scheduler is active, so ebb-controller admits no pods. Remove the gate {} from the pod.",
              kGate)};
}

Waits::Waits(const TreeNode& node, const QuotaUsage& usage, const Queue& queue)
    : max_(node.spec.max), closed_(whyClosed(node)) {
  if (closed_.empty()) decisions_ = decide(node.spec, usage, queue, queue.size());
}

std::string_view Waits::reasonAt(size_t index) const {
  if (!closed_.empty()) return "Closed";
  return index < decisions_.size() ? nameOf(decisions_[index].verdict) : "Behind";
}

Wait Waits::at(size_t index, const std::string& readerNs) const {
  std::string reason(reasonAt(index));
  if (!closed_.empty()) return {std::move(reason), fmt::format("The quota admits nothing: {}.", closed_)};
  if (index < decisions_.size())
    return {std::move(reason), detailOf(decisions_[index]), decisions_[index].shortfalls};
  const Decision& ahead = decisions_.back();
  return {std::move(reason),
          fmt::format("It is behind {}, which does not fit in what the quota may use now.",
                      readerNs.empty() || ahead.pod->meta.ns == readerNs ? ahead.pod->meta.key()
                                                                         : "a pod of another namespace"),
          ahead.shortfalls};
}

std::string Waits::detailOf(const Decision& decision) const {
  const auto overOwnMax = [&](const Shortfall& each) { return each.asked > valueOf(max_, each.resource); };
  switch (decision.verdict) {
    case Verdict::Fits:
      return "It fits. If it stays gated, check that ebb-controller runs with --enable=quota.";
    case Verdict::OverMax:
      return fmt::format(
          "It asks for more than {} max, so it cannot start until that is raised.",
          std::ranges::any_of(decision.shortfalls, overOwnMax) ? "the quota's" : "a parent quota's");
    case Verdict::OverMin:
      return "It is not preemptible, and such pods must together fit within the quota's min.";
    case Verdict::OverRuntime:
      break;
  }
  return "It does not fit in what the quota may use now.";
}

std::string quantityOf(const std::string& resource, int64_t amount) {
  if (resource == "cpu") return kube::encodeResources({{resource, amount}})[resource];
  static constexpr std::array kSuffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  const bool bytes =
      resource.ends_with("memory") || resource.ends_with("storage") || resource.starts_with("hugepages-");
  size_t power = 0;
  for (; bytes && amount != 0 && amount % 1024 == 0; amount /= 1024) ++power;
  return fmt::format("{}{}", amount, kSuffixes.at(power));
}

std::string describe(const Shortfall& shortfall) {
  const auto& [resource, asked, held, limit] = shortfall;
  return fmt::format("{}: {} asked + {} held > {}", resource, quantityOf(resource, asked),
                     quantityOf(resource, held), quantityOf(resource, limit));
}

}  // namespace ebb::quota
