#include "diagnosis/node/episode.h"

#include <algorithm>
#include <set>

#include "diagnosis/node/removal.h"
#include "diagnosis/node/settling.h"

namespace ebb::diagnosis {
namespace {

// Nodes and Pods have separate watches, so a drain's first eviction can be seen before its cordon.
constexpr Duration kWatchSkew = 1s;
constexpr size_t kMaxDrainedPods = 1000;
// This is more than a node can run. With a workload for each of kMaxDrainedPods, a record could be too large.
constexpr size_t kMaxPodsWithWorkload = 256;

std::optional<Workload> workloadToStore(const NodePod& nodePod, size_t podsBefore) {
  if (!nodePod.workload || podsBefore >= kMaxPodsWithWorkload) return std::nullopt;
  return Workload{truncated(nodePod.workload->kind, 64), truncated(nodePod.workload->name, 253)};
}

bool isLeaving(const NodePod& nodePod, const NodeFacts& facts) {
  return nodePod.deletedAt && (nodePod.evicted || facts.drainer->begins != Begins::AtEviction) &&
         nodePod.goneAt.value_or(facts.now) >= facts.cordonedAt - kWatchSkew;
}

// Returns the start time and the trigger of a new episode, if one begins. A cordon alone does not begin one.
// The API does not record a refused eviction, so only a taint can show a drain whose pods are all blocked.
std::optional<std::pair<BootTime, std::string>> beginning(const NodeFacts& facts) {
  if (facts.drainer->begins == Begins::AtNodeDeletion && facts.deletedAt)
    return std::pair(*facts.deletedAt, facts.cordon.empty() ? "Deletion" : facts.cordon);
  // Karpenter taints a node minutes ahead. An operator can still drain it meanwhile.
  const bool onlyChosen =
      facts.drainer->begins == Begins::AtNodeDeletion && std::ranges::none_of(facts.pods, &NodePod::evicted);
  if (!facts.cordon.empty() && !onlyChosen) {
    std::optional<BootTime> first;
    for (const NodePod& nodePod : facts.pods) {
      if (isLeaving(nodePod, facts)) first = std::min(first.value_or(BootTime::max()), *nodePod.deletedAt);
    }
    if (first)
      return std::pair(
          std::min(std::max(*first, facts.cordonedAt - kWatchSkew), facts.deletedAt.value_or(*first + 1h)),
          facts.cordon);
    const bool onlyBlocked = !facts.pods.empty() && std::ranges::all_of(facts.pods, [](const NodePod& t) {
      return t.goneAt || t.blocked;
    });
    const bool anyStays = std::ranges::any_of(facts.pods, [](const NodePod& t) { return !t.goneAt; });
    if (facts.drainer->begins == Begins::AtMark && onlyBlocked && anyStays &&
        facts.now - facts.cordonedAt >= kApiOverdue)
      return std::pair(facts.cordonedAt, facts.cordon);
  }
  if (facts.deletedAt) return std::pair(*facts.deletedAt, "Deletion");
  if (facts.goneAt) return std::pair(*facts.goneAt, "Removal");
  return std::nullopt;
}

class Progress {
 public:
  Progress(Episode& episode, const NodeFacts& facts)
      : status_(episode.record.status), start_(episode.start), facts_(facts) {}

  void run() {
    status_.drainer = facts_.drainer->name;
    if (facts_.goneAt && !status_.nodeGoneMs) status_.nodeGoneMs = offset(*facts_.goneAt);
    followPods();
    const bool empty =
        std::ranges::all_of(status_.pods, [](const DrainedPod& pod) { return pod.endMs.has_value(); });
    int64_t lastGone = 0;
    for (const DrainedPod& pod : status_.pods) lastGone = std::max(lastGone, pod.endMs.value_or(nowMs()));

    status_.outcome.reset();
    status_.durationMs = nowMs();
    if (facts_.goneAt) {
      if (empty) finish(Outcome::Deleted, std::max(lastGone, *status_.nodeGoneMs));
    } else if (!facts_.deletedAt && facts_.cordon.empty()) {
      finish(Outcome::Returned, lastGone);
    } else if (!facts_.deletedAt && empty && !removalIsUnderWay(facts_)) {
      const bool detached = !status_.steps.empty() && status_.steps.front().code == Code::VolumeDetachPending;
      finish(Outcome::Emptied, std::max(lastGone, detached ? status_.steps.front().endMs : 0));
    }
    status_.state = status_.outcome ? State::Complete : State::InProgress;
    cutPhases(lastGone);
  }

 private:
  [[nodiscard]] int64_t offset(BootTime moment) const {
    return std::max<int64_t>(toMillis(moment - start_), 0);
  }
  [[nodiscard]] int64_t nowMs() const { return offset(facts_.now); }

  void finish(Outcome outcome, int64_t endMs) {
    status_.outcome = outcome;
    status_.durationMs = endMs;
  }

  void followPod(DrainedPod& pod, const NodePod* seen) {
    if (seen == nullptr) {
      pod.endMs = unseenEnd(pod);
    } else {
      if (!pod.startMs && seen->deletedAt) pod.startMs = offset(*seen->deletedAt);
      if (seen->evicted) pod.evicted = true;
      if (seen->goneAt) pod.endMs = offset(*seen->goneAt);
      if (seen->leftBehind) pod.leftBehind = true;
    }
    if (pod.endMs) pod.startMs = std::min(pod.startMs.value_or(*pod.endMs), *pod.endMs);
    if (pod.startMs) pod.awaitsRecord = true;
  }

  void followPods() {
    std::map<std::string_view, const NodePod*> pods;
    for (const NodePod& nodePod : facts_.pods) pods[nodePod.pod.uid] = &nodePod;
    // A pod that finished without being evicted or deleted is not part of the drain, unless it held the
    // drain.
    std::erase_if(status_.pods, [&](const DrainedPod& pod) {
      return !pod.startMs && !pod.heldBy && !pods.contains(pod.pod.uid) && !status_.nodeGoneMs;
    });
    std::set<std::string> known;
    for (const DrainedPod& pod : status_.pods) known.insert(pod.pod.uid);
    for (const NodePod& nodePod : facts_.pods) {
      if (!known.contains(nodePod.pod.uid) && nodePod.goneAt.value_or(facts_.now) >= start_)
        status_.pods.push_back(
            {.pod = nodePod.pod,
             .group = nodePod.group > 0 ? std::optional<int64_t>(nodePod.group) : std::nullopt,
             .workload = workloadToStore(nodePod, status_.pods.size())});
    }
    for (DrainedPod& pod : status_.pods) {
      if (pod.endMs) continue;
      const auto found = pods.find(pod.pod.uid);
      followPod(pod, found == pods.end() ? nullptr : found->second);
    }
    if (status_.pods.size() <= kMaxDrainedPods) return;
    // Keep the pods that are removed last. They determine the duration, and whether the node is empty.
    std::ranges::stable_sort(status_.pods, std::greater{}, [](const DrainedPod& pod) {
      return std::pair(pod.endMs.value_or(INT64_MAX), pod.startMs.has_value());
    });
    status_.pods.resize(kMaxDrainedPods);
    status_.truncated = true;
  }

  // Estimates the end of a pod that was removed while no controller was watching, from the pod's own record.
  [[nodiscard]] int64_t unseenEnd(const DrainedPod& pod) const {
    const auto record = facts_.recordOf(pod.pod.uid);
    if (!pod.startMs || !record || !record->status.complete()) return nowMs();
    return std::min(*pod.startMs + record->status.durationMs, nowMs());
  }

  void cutPhases(int64_t lastGone) {
    const int64_t end = status_.durationMs;
    const int64_t nodeGone = std::min(status_.nodeGoneMs.value_or(end), end);
    const int64_t shortest =
        facts_.deletedAt ? offset(*facts_.deletedAt) + toMillis(facts_.drainer->minDrain) : 0;
    const int64_t drained =
        std::min(facts_.drainer->minDrain > 0s ? std::max(lastGone, shortest) : lastGone, nodeGone);
    status_.phases = {{PhaseName::Drain, drained},
                      {PhaseName::Removal, nodeGone - drained},
                      {PhaseName::Orphans, end - nodeGone}};
    std::erase_if(status_.phases, [](const Phase& phase) { return phase.durationMs == 0; });
  }

  NodeTeardown::Status& status_;
  BootTime start_;
  const NodeFacts& facts_;
};

// The episode of an emptied node is complete, but it continues if the Node is deleted or uncordoned, or its
// machine ends.
bool continues(const NodeTeardown::Status& status, const NodeFacts& facts) {
  return !status.complete() ||
         (status.outcome == Outcome::Emptied &&
          (facts.goneAt || facts.deletedAt || facts.cordon.empty() || removalIsUnderWay(facts)));
}

}  // namespace

std::optional<Episode> advance(std::optional<Episode> latest, const NodeFacts& facts) {
  if (!latest || latest->record.status.outcome == Outcome::Returned) {
    if (const auto begins = beginning(facts)) {
      NodeTeardown record{.spec = {facts.node, latest ? latest->record.spec.episode + 1 : 1}};
      record.status.startedAt = after(facts.wall, begins->first - facts.now);
      record.status.trigger = begins->second;
      latest = {std::move(record), begins->first};
    }
  }
  if (!latest) return latest;
  NodeTeardown::Status& status = latest->record.status;
  const bool advances = continues(status, facts);
  if (advances) Progress(*latest, facts).run();
  // An agent that returns can still correct a pod's record. Later than this, the records may have expired.
  const bool recent =
      facts.now - latest->start < std::chrono::milliseconds(status.durationMs) + kAwaitRecordFor;
  if (advances || recent || !isSettled(latest->record)) joinPodRecords(*latest, facts);
  return latest;
}

bool isOverdue(const NodeTeardown::Status& status) {
  const auto showsDrain = [](const DrainedPod& pod) { return pod.evicted || (pod.startMs && !pod.endMs); };
  const auto delaysNow = [](const Cause& cause) { return cause.ongoing && cause.warns(); };
  return !status.complete() && status.firstWarning() != nullptr &&
         (std::ranges::any_of(status.causes, delaysNow) || std::ranges::any_of(status.pods, showsDrain));
}

}  // namespace ebb::diagnosis
