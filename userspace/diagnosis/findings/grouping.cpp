#include "diagnosis/findings/grouping.h"

#include <algorithm>

#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

// This leaves room for those of a later release.
constexpr size_t kMaxKindsNotWatched = 16;

// A finding without a remedy can share its fix only with others of its code.
auto remedyKeyOf(const auto& finding) {
  const Remedy remedy = finding.remedy.value_or(Remedy());
  return std::tuple(finding.remedy ? std::nullopt : std::optional(finding.code), remedy.kind, remedy.caveat);
}

// Returns the finding's group, after adding the pod to it. A new group is a copy of the finding.
template <class Finding>
Finding& joinGroup(std::vector<Finding>& groups, const Finding& finding, const PodTeardown& record) {
  const auto key = [](const Finding& each) {
    return std::tuple(each.code, each.container, each.severity, remedyKeyOf(each));
  };
  auto group = std::ranges::find(groups, key(finding), key);
  if (group == groups.end()) (group = groups.insert(group, finding))->pods.emplace();
  if (const std::string pod = record.spec.pod.key(); std::ranges::count(*group->pods, pod) == 0)
    group->pods->push_back(pod);
  return *group;
}

}  // namespace

std::vector<Cause> groupCauses(const std::vector<const PodTeardown*>& records) {
  std::vector<Cause> groups;
  for (const PodTeardown* record : records) {
    for (Cause cause : record->status.causes) {
      cause.ongoing = false;
      Cause& group = joinGroup(groups, cause, *record);
      if (cause.costMs <= group.costMs) continue;
      cause.pods = std::move(group.pods);
      group = std::move(cause);
    }
  }
  std::ranges::stable_sort(groups, std::greater{},
                           [](const Cause& c) { return std::pair(c.warns(), c.costMs); });
  return groups;
}

std::vector<Harm> groupHarms(const std::vector<const PodTeardown*>& records, GroupFor subject) {
  std::vector<Harm> groups;
  std::map<decltype(remedyKeyOf(Harm())), std::pair<std::optional<int64_t>, const Harm*>> longest;
  for (const PodTeardown* record : records) {
    const auto measured = record->status.traffic.value_or(TrafficSummary()).sleepSeconds;
    for (const Harm& stored : record->status.harms) {
      Harm harm = stored;
      harm.count = 0;
      if (subject == GroupFor::Node) harm.container.clear();
      Harm& group = joinGroup(groups, harm, *record);
      group.count += std::clamp<int64_t>(stored.count, 0, INT32_MAX);
      group.basis = std::min(group.basis, harm.basis);
      const auto seconds = harm.remedy ? harm.remedy->seconds : measured;
      auto& known = longest.try_emplace(remedyKeyOf(harm), seconds, &stored).first->second;
      if (seconds > known.first) known = {seconds, &stored};
    }
  }
  for (Harm& group : groups) {
    const Harm& neediest = *longest.at(remedyKeyOf(group)).second;
    std::tie(group.remedy, group.fix) = std::tie(neediest.remedy, neediest.fix);
  }
  return groups;
}

std::vector<NotWatched> groupNotWatched(const std::vector<const PodTeardown*>& records) {
  TeardownStatus all;
  for (const PodTeardown* record : records) {
    for (const NotWatched& entry : record->status.notWatched) {
      if (all.notWatched.size() < kMaxKindsNotWatched)
        all.addNotWatched({entry.what, truncated(entry.detail, kMaxName)});
    }
  }
  return all.notWatched;
}

}  // namespace ebb::diagnosis
