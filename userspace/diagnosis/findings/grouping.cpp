#include "diagnosis/findings/grouping.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

// This leaves room for those of a later release.
constexpr size_t kMaxKindsNotWatched = 16;
// This is more than a node can run. Further pods are only counted.
constexpr size_t kMaxPodsInGroup = 512;
constexpr size_t kMaxCallersInGroup = 8;

// A finding without a remedy can share its fix only with others of its code.
auto remedyKeyOf(const auto& finding) {
  const Remedy remedy = finding.remedy.value_or(Remedy());
  return std::tuple(finding.remedy ? std::nullopt : std::optional(finding.code), remedy.kind, remedy.caveat,
                    valueOf(finding.facts.names, "entry"), valueOf(finding.facts.names, "server"));
}

bool isSameGroup(const Cause& a, const Cause& b) {
  return a.code == b.code && a.container == b.container && a.severity == b.severity &&
         remedyKeyOf(a) == remedyKeyOf(b);
}

bool isSameGroup(const Harm& a, const Harm& b) {
  return a.code == b.code && a.container == b.container && a.severity == b.severity && a.port == b.port &&
         remedyKeyOf(a) == remedyKeyOf(b);
}

// Returns the group that `more` belongs to, after adding its pods. Returns null if `more` became a new group.
template <class Finding>
Finding* joinGroup(std::vector<Finding>& groups, const Finding& more) {
  const auto group =
      std::ranges::find_if(groups, [&](const Finding& each) { return isSameGroup(each, more); });
  if (group == groups.end()) {
    groups.push_back(more);
    return nullptr;
  }
  std::vector<std::string>& pods = group->pods ? *group->pods : group->pods.emplace();
  int64_t unnamed = group->morePods.value_or(0) + more.morePods.value_or(0);
  for (const std::string& pod : more.pods.value_or(std::vector<std::string>())) {
    if (pods.size() >= kMaxPodsInGroup) {
      ++unnamed;
    } else if (std::ranges::count(pods, pod) == 0) {
      pods.push_back(pod);
    }
  }
  if (unnamed > 0) group->morePods = unnamed;
  return &*group;
}

void joinCallers(Harm& group, const std::vector<Caller>& more) {
  std::vector<Caller>& callers = group.callers ? *group.callers : group.callers.emplace();
  for (const Caller& caller : more) {
    auto known = std::ranges::find(callers, caller.address, &Caller::address);
    if (known == callers.end()) known = callers.insert(known, {truncated(caller.address, 64)});
    known->count += std::clamp<int64_t>(caller.count, 0, INT32_MAX);
  }
  std::ranges::stable_sort(callers, std::greater{}, &Caller::count);
  callers.resize(std::min(callers.size(), kMaxCallersInGroup));
}

void takeFixIfLonger(Harm& harm, const Harm& other) {
  const auto seconds = [](const Harm& each) {
    return each.remedy ? each.remedy->seconds : each.facts.seconds;
  };
  if (seconds(other) <= seconds(harm) || remedyKeyOf(harm) != remedyKeyOf(other)) return;
  std::tie(harm.remedy, harm.fix) = std::tie(other.remedy, other.fix);
  if (!harm.remedy) harm.facts.seconds = other.facts.seconds;
}

}  // namespace

std::vector<Cause> causeGroupsOf(const PodTeardown& record) {
  std::vector<Cause> groups = record.status.causes;
  for (Cause& cause : groups) {
    cause.ongoing = false;
    cause.pods = std::vector{record.spec.pod.key()};
    cause.morePods.reset();
  }
  return groups;
}

std::vector<Harm> harmGroupsOf(const PodTeardown& record) {
  std::vector<Harm> groups = record.status.harms;
  for (Harm& harm : groups) {
    harm.count = std::clamp<int64_t>(harm.count, 0, INT32_MAX);
    if (harm.durationMs) harm.durationMs = std::clamp<int64_t>(*harm.durationMs, 0, INT32_MAX);
    harm.pods = std::vector{record.spec.pod.key()};
    harm.morePods.reset();
    if (!harm.remedy && record.status.traffic) harm.facts.seconds = record.status.traffic->sleepSeconds;
  }
  return groups;
}

void joinGroups(std::vector<Cause>& groups, const std::vector<Cause>& more) {
  for (const Cause& cause : more) {
    Cause* group = joinGroup(groups, cause);
    if (group == nullptr || cause.costMs <= group->costMs) continue;
    Cause costliest = cause;
    costliest.pods = std::move(group->pods);
    costliest.morePods = group->morePods;
    *group = std::move(costliest);
  }
  std::ranges::stable_sort(groups, std::greater{},
                           [](const Cause& c) { return std::pair(c.warns(), c.costMs); });
}

void joinGroups(std::vector<Harm>& groups, const std::vector<Harm>& more) {
  for (const Harm& harm : more) {
    if (Harm* group = joinGroup(groups, harm)) {
      group->count += harm.count;
      group->basis = std::min(group->basis, harm.basis);
      if (harm.durationMs) group->durationMs = group->durationMs.value_or(0) + *harm.durationMs;
      if (harm.callers) joinCallers(*group, *harm.callers);
    } else {
      for (const Harm& known : groups) takeFixIfLonger(groups.back(), known);
    }
    for (Harm& group : groups) takeFixIfLonger(group, harm);
  }
}

void joinGroups(std::vector<NotWatched>& groups, const std::vector<NotWatched>& more) {
  for (const NotWatched& entry : more) {
    if (groups.size() < kMaxKindsNotWatched && std::ranges::count(groups, entry.what, &NotWatched::what) == 0)
      groups.push_back({entry.what, truncated(entry.detail, kMaxName)});
  }
}

std::vector<Harm> groupHarmsOfNode(const std::vector<const PodTeardown*>& records) {
  std::vector<Harm> groups;
  for (const PodTeardown* record : records) {
    std::vector<Harm> own = harmGroupsOf(*record);
    for (Harm& harm : own) {
      harm.container.clear();
      harm.port.reset();
      harm.callers.reset();
      if (harm.remedy && std::exchange(harm.remedy->containers, {})) putIntoWords(harm);
    }
    joinGroups(groups, own);
  }
  return groups;
}

std::vector<NotWatched> groupNotWatched(const std::vector<const PodTeardown*>& records) {
  std::vector<NotWatched> groups;
  for (const PodTeardown* record : records) joinGroups(groups, record->status.notWatched);
  return groups;
}

}  // namespace ebb::diagnosis
