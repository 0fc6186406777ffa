// Finds the pods that determined how long a node's teardown took, and decides the node's causes.
#include <algorithm>
#include <unordered_map>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/grouping.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/limits.h"
#include "diagnosis/node/episode.h"
#include "diagnosis/node/removal.h"
#include "diagnosis/node/replacement.h"
#include "diagnosis/open_record.h"

namespace ebb::diagnosis {
namespace {

// Limits a list of findings. The bytes do not include the names of their pods.
struct Budget {
  size_t bytes;
  size_t pods;
  size_t podsInEach;
};

// etcd accepts 1.5 MiB. With the longest names, a record's list of pods uses 450 KB, and the pod names in its
// causes use as much again.
constexpr Budget kCauseBudget{300'000, 1400, 1400};
constexpr Budget kHarmBudget{50'000, 256, 32};
// A script that evicts pods in turn goes on within this time after the last has gone.
constexpr int64_t kHandoverMs = 2000;
// Evictions that are sent together reach the watch within this time.
constexpr int64_t kBatchMs = 250;
// The watches can report the removal of the last pod and of its Node in either order.
constexpr int64_t kSkewMs = 1000;

// Keeps the start of each list. That is where the causes with the highest cost are, and in each cause the
// pods on the critical path.
template <class Finding>
std::vector<Finding> cutToFit(std::vector<Finding> findings, Budget left, bool& hasCut) {
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    auto pods = std::exchange(finding.pods, {});
    putIntoWords(finding);
    cutToLimits(finding);
    const size_t bytes = storedSizeOf(finding);
    if (kept.size() == kMaxPerRecord || bytes > left.bytes) break;
    left.bytes -= bytes;
    if (pods) {
      const size_t named = std::min(pods->size(), std::clamp<size_t>(left.pods, 1, left.podsInEach));
      hasCut |= named < pods->size();
      pods->resize(named);
      left.pods -= std::min(left.pods, named);
    }
    kept.emplace_back(std::move(finding)).pods = std::move(pods);
  }
  hasCut |= kept.size() < findings.size();
  return kept;
}

// Returns when the first evidence of a drain appeared. A cordon is none, and neither is a deleted pod.
std::optional<int64_t> drainStartOf(const NodeTeardown::Status& status, const NodeFacts& facts,
                                    BootTime start) {
  const bool marked = facts.drainer->begins == Begins::AtMark;
  if (marked && status.trigger == facts.drainer->draining[0].key) return 0;
  int64_t first = facts.deletedAt ? std::max<int64_t>(toMillis(*facts.deletedAt - start), 0) : INT64_MAX;
  for (const DrainedPod& pod : status.pods) {
    if (pod.evicted == true) first = std::min(first, pod.startMs.value_or(first));
  }
  if (first != INT64_MAX) return first;
  return marked ? std::optional<int64_t>(0) : std::nullopt;
}

class Explainer {
 public:
  Explainer(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start)
      : status_(status),
        facts_(facts),
        start_(start),
        drainStartMs_(drainStartOf(status, facts, start)),
        attributor_(status) {
    for (Cause cause : status.causes) remember(std::move(cause));
    findBlocks();
  }

  std::vector<Cause> run() {
    std::vector<DrainedPod*> pods;
    pods.reserve(status_.pods.size());
    for (DrainedPod& pod : status_.pods) pods.push_back(&pod);
    // The pod that was removed last comes first. Of the pods that remain, blocked ones come first, and then
    // the one that has been terminating longest.
    std::ranges::stable_sort(pods, {}, [&](const DrainedPod* pod) {
      return std::tuple(-endOf(*pod), blockOf(*pod) == nullptr, pod->startMs.value_or(INT64_MAX));
    });

    const DrainedPod* later = nullptr;
    for (DrainedPod* pod : pods) {
      const bool acts = pod->startMs || blockOf(*pod) != nullptr || status_.nodeGoneMs;
      const bool wasAwaited = pod->leftBehind != true || pod->endMs > pod->startMs;
      pod->critical = acts && wasAwaited && (later == nullptr || hadToWait(*later, *pod));
      if (pod->critical) later = pod;
    }
    std::ranges::stable_partition(pods, &DrainedPod::critical);
    for (const DrainedPod* pod : pods) attributePod(*pod);
    explainRemoval(status_, facts_, start_, attributor_);
    return cutToFit(attributor_.causes(), kCauseBudget, status_.truncated);
  }

 private:
  [[nodiscard]] int64_t endOf(const DrainedPod& pod) const {
    return std::min(pod.endMs.value_or(status_.durationMs), status_.durationMs);
  }

  // Returns whether the eviction of `later` had to wait for `earlier`. That one ended first proves nothing,
  // because a client's rate limit also spreads evictions over time.
  [[nodiscard]] bool hadToWait(const DrainedPod& later, const DrainedPod& earlier) const {
    const int64_t turn = (blockOf(later) != nullptr ? later.heldMs : later.startMs).value_or(0);
    if (isOrphan(later) || endOf(earlier) > turn + kBatchMs) return false;
    if (earlier.group.value_or(0) != later.group.value_or(0)) return earlier.group < later.group;
    const bool evictsAtOnce =
        facts_.drainer->begins == Begins::AtMark || facts_.drainer->begins == Begins::AtNodeDeletion;
    const auto overlaps = [&](const DrainedPod& other) {
      return other.startMs.value_or(turn) < turn - kBatchMs && endOf(other) > turn + kBatchMs;
    };
    return !evictsAtOnce && earlier.startMs < turn - kBatchMs && turn - endOf(earlier) <= kHandoverMs &&
           std::ranges::none_of(status_.pods, overlaps);
  }

  void remember(Cause cause) {
    std::vector<std::string> pods = std::exchange(cause.pods, {}).value_or(std::vector<std::string>());
    if (pods.empty()) pods.emplace_back();
    cause.ongoing = false;
    const auto shared = std::make_shared<const Cause>(std::move(cause));
    for (std::string& pod : pods) earlier_[std::move(pod)].push_back(shared);
  }

  // Finds a cause in the previous record, so that the record keeps the cause after the fault has ended. An
  // empty `pod` finds a cause that names no pod.
  [[nodiscard]] const Cause* remembered(Code code, const std::string& pod) const {
    const auto found = earlier_.find(pod);
    if (found == earlier_.end()) return nullptr;
    const auto cause =
        std::ranges::find_if(found->second, [&](const auto& each) { return each->code == code; });
    return cause == found->second.end() ? nullptr : cause->get();
  }

  void findBlocks() {
    // Wait until the drain has had time to evict other pods. Before that, the budget may not have refused any
    // eviction.
    const bool refusing = drainStartMs_ && status_.durationMs - *drainStartMs_ >= toMillis(kApiOverdue) &&
                          !status_.nodeGoneMs && !status_.complete();
    std::map<std::string_view, const NodePod*> blockedNow;
    for (const NodePod& nodePod : facts_.pods) {
      if (nodePod.blocked && (nodePod.deletedAt || (refusing && turnOf(nodePod))))
        blockedNow[nodePod.pod.uid] = &nodePod;
    }
    for (DrainedPod& pod : status_.pods) {
      const auto now = blockedNow.find(pod.pod.uid);
      const Cause*& block = blocks_[&pod];
      if (now != blockedNow.end()) {
        block = &*now->second->blocked;
        if (!pod.heldMs) pod.heldMs = pod.startMs ? pod.startMs : turnOf(*now->second);
      }
      for (const Code code : {Code::DisruptionOptOut, Code::EvictionBlocked}) {
        if (block == nullptr) block = remembered(code, pod.pod.key());
      }
      if (block != nullptr) pod.heldBy = block->code;
    }
  }

  // Returns when the drainer reached the pod's group, if it has.
  [[nodiscard]] std::optional<int64_t> turnOf(const NodePod& nodePod) const {
    int64_t turn = drainStartMs_.value_or(0);
    if (nodePod.group == 0) return turn;
    for (const NodePod& other : facts_.pods) {
      if (other.group >= nodePod.group) continue;
      if (!other.goneAt) return std::nullopt;
      turn = std::max(turn, toMillis(*other.goneAt - start_));
    }
    return turn;
  }

  [[nodiscard]] const Cause* blockOf(const DrainedPod& pod) const { return blocks_.at(&pod); }

  [[nodiscard]] bool isOrphan(const DrainedPod& pod) const {
    if (!status_.nodeGoneMs) return false;
    return pod.startMs.value_or(INT64_MAX) > *status_.nodeGoneMs + kSkewMs ||
           endOf(pod) > *status_.nodeGoneMs + kSkewMs;
  }

  // A pod that is not on the critical path is listed under the cause, but adds nothing to its cost.
  void attribute(const DrainedPod& pod, int64_t fromMs, int64_t toMs, Cause cause) {
    cause.pods = {pod.pod.key()};
    cause.container.clear();
    cause.stack.reset();
    cause.ongoing &= pod.critical && !pod.endMs && !status_.complete();
    attributor_.attribute(fromMs, pod.critical ? toMs : fromMs, std::move(cause));
  }

  void attributePod(const DrainedPod& pod) {
    int64_t end = endOf(pod);
    if (isOrphan(pod)) {
      attribute(pod, *status_.nodeGoneMs, end,
                causeOf(Code::NodeDeletedUndrained, Basis::Observed, {Reason::PodsLeftOnNode}));
      end = std::min(end, *status_.nodeGoneMs);
    }
    if (const Cause* block = blockOf(pod)) {
      const int64_t until = std::min(pod.startMs.value_or(end), end);
      Cause cause = *block;
      if (auto wait = cause.facts.reason ? std::nullopt : waitBehindBudget(status_, cause.culprit))
        setWait(cause, std::move(wait));
      attribute(pod, std::min(pod.heldMs.value_or(drainStartMs_.value_or(0)), until), until,
                std::move(cause));
    }
    if (!pod.startMs || *pod.startMs > end) return;
    if ((facts_.health == NodeHealth::Silent && !pod.endMs) ||
        remembered(Code::NodeUnreachable, pod.pod.key()) != nullptr) {
      attribute(pod, *pod.startMs, end, nodeUnreachable());
      return;
    }
    const auto record = facts_.recordOf(pod.pod.uid);
    if (!record || record->spec.node.name != facts_.node.name) return;
    TeardownStatus status = record->status;
    extendBy(status, end - *pod.startMs - status.durationMs);
    std::ranges::stable_partition(status.causes, std::logical_not{}, &Cause::ongoing);
    int64_t from = *pod.startMs;
    for (const Cause& cause : status.causes) {
      if (cause.code == Code::NodeDeletedUndrained || (cause.code == Code::Finalizer && pod.leftBehind))
        continue;
      const int64_t to = std::min(from + cause.costMs, end);
      attribute(pod, std::exchange(from, to), to, cause);
    }
  }

  NodeTeardown::Status& status_;
  const NodeFacts& facts_;
  BootTime start_;
  std::optional<int64_t> drainStartMs_;
  std::map<std::string, std::vector<std::shared_ptr<const Cause>>> earlier_;  // by the pod's key
  std::unordered_map<const DrainedPod*, const Cause*> blocks_;
  TimeAttributor attributor_;
};

}  // namespace

void explain(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start) {
  followReplacements(status, facts);
  status.causes = Explainer(status, facts, start).run();
  std::vector<std::shared_ptr<const PodTeardown>> held;
  std::vector<const PodTeardown*> records;
  for (const DrainedPod& pod : status.pods) {
    const auto& record = held.emplace_back(facts.recordOf(pod.pod.uid));
    if (pod.startMs && record && record->spec.node.name == facts.node.name) records.push_back(record.get());
  }
  // The pods' records may have expired, and then the earlier groups stay.
  if (!records.empty()) status.notWatched = groupNotWatched(records);
  if (auto harms = groupHarmsOfNode(records); !harms.empty())
    status.harms = cutToFit(std::move(harms), kHarmBudget, status.truncated);
}

}  // namespace ebb::diagnosis
