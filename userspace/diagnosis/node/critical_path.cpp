// Finds the pods that determined how long a node's teardown took, and decides the node's causes.
#include <algorithm>

#include "base/text.h"
#include "diagnosis/causes.h"
#include "diagnosis/limits.h"
#include "diagnosis/node/episode.h"
#include "diagnosis/time_attribution.h"

namespace ebb::diagnosis {
namespace {

// etcd accepts 1.5 MiB. With the longest names, a record's list of pods uses 450 KB, and this many pod names
// in its causes use as much again.
constexpr size_t kMaxPodsNamed = 1400;
constexpr size_t kMaxTextBytes = 64'000;  // JSON escapes in the API server can turn one byte into six
// An eviction that starts this soon after another pod was removed may have been waiting for that pod.
constexpr int64_t kHandoverMs = 250;
// The watches can report the removal of the last pod and of its Node in either order.
constexpr int64_t kSkewMs = 1000;

// Keeps the start of each list. That is where the causes with the highest cost are, and in each cause the
// pods on the critical path.
std::vector<Cause> cutToFit(std::vector<Cause> causes, bool& hasCut) {
  std::vector<Cause> kept;
  size_t textBytes = 0;
  size_t namesLeft = kMaxPodsNamed;
  for (Cause& cause : causes) {
    for (std::string* text : {&cause.detail, &cause.fix, &cause.culprit}) {
      *text = truncated(*text, kMaxText);
      textBytes += text->size();
    }
    if (kept.size() == kMaxPerRecord || textBytes > kMaxTextBytes) break;
    if (cause.pods) {
      hasCut |= cause.pods->size() > std::max<size_t>(namesLeft, 1);
      cause.pods->resize(std::min(cause.pods->size(), std::max<size_t>(namesLeft, 1)));
      namesLeft -= std::min(namesLeft, cause.pods->size());
    }
    kept.push_back(std::move(cause));
  }
  hasCut |= kept.size() < causes.size();
  return kept;
}

class Explainer {
 public:
  Explainer(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start)
      : status_(status), facts_(facts), start_(start), earlier_(status.causes), attributor_(status) {
    for (Cause& cause : earlier_) cause.ongoing = false;
    for (const NodePod& nodePod : facts.pods) {
      if (nodePod.blocked) blocked_[nodePod.pod.uid] = &*nodePod.blocked;
    }
  }

  std::vector<Cause> run() {
    std::vector<DrainedPod*> pods;
    pods.reserve(status_.pods.size());
    for (DrainedPod& pod : status_.pods) pods.push_back(&pod);
    // The pod that was removed last comes first. Of the pods that remain, blocked ones come first, and then
    // the one that has been terminating longest.
    std::ranges::stable_sort(pods, {}, [&](const DrainedPod* pod) {
      return std::tuple(-endOf(*pod), !blockOf(*pod), pod->startMs.value_or(INT64_MAX));
    });

    int64_t cursor = INT64_MAX - kHandoverMs;
    for (DrainedPod* pod : pods) {
      const bool acts = pod->startMs || blockOf(*pod) || status_.nodeGoneMs;
      pod->critical = acts && cursor > 0 && endOf(*pod) <= cursor + kHandoverMs;
      if (pod->critical)
        cursor = blockOf(*pod) || isOrphan(*pod) ? 0 : pod->startMs.value_or(0) - kHandoverMs - 1;
    }
    std::ranges::stable_partition(pods, &DrainedPod::critical);
    for (const DrainedPod* pod : pods) attributePod(*pod);
    attributeRemoval();
    return cutToFit(attributor_.causes(), status_.truncated);
  }

 private:
  [[nodiscard]] int64_t endOf(const DrainedPod& pod) const {
    return std::min(pod.endMs.value_or(status_.durationMs), status_.durationMs);
  }

  // Finds a cause in the previous record, so that the record keeps the cause after the fault has ended.
  [[nodiscard]] std::optional<Cause> remembered(Code code, const std::string& pod) const {
    for (const Cause& cause : earlier_) {
      if (cause.code != code) continue;
      const bool names = pod.empty() ? !cause.pods || cause.pods->empty()
                                     : cause.pods && std::ranges::count(*cause.pods, pod) > 0;
      if (names) return cause;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> blockOf(const DrainedPod& pod) const {
    const Cause* block = valueOf(blocked_, pod.pod.uid);
    // Wait until the drain has had time to evict other pods. Before that, the budget may not have refused any
    // eviction.
    const bool blockedNow = !pod.startMs && !status_.nodeGoneMs && block != nullptr &&
                            status_.durationMs >= toMillis(kApiOverdue) && !status_.complete();
    return blockedNow ? *block : remembered(Code::EvictionBlocked, pod.pod.key());
  }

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
                causeOf(Code::NodeDeletedUndrained, Basis::Observed,
                        "The Node was deleted while pods were running. Kubernetes removes them after 40 to "
                        "80 s, and then gives them 2 s to stop."));
      end = std::min(end, *status_.nodeGoneMs);
    }
    if (auto blocked = blockOf(pod))
      attribute(pod, 0, std::min(pod.startMs.value_or(end), end), std::move(*blocked));
    if (!pod.startMs || *pod.startMs > end) return;
    if ((facts_.health == NodeHealth::Silent && !pod.endMs) ||
        remembered(Code::NodeUnreachable, pod.pod.key())) {
      attribute(pod, *pod.startMs, end, nodeUnreachable());
      return;
    }
    const auto record = facts_.recordOf(pod.pod.uid);
    if (!record || record->spec.node.name != facts_.node.name) return;
    TeardownStatus status = record->status;
    status.extendBy(end - *pod.startMs - status.durationMs);
    std::ranges::stable_partition(status.causes, std::logical_not{}, &Cause::ongoing);
    int64_t from = *pod.startMs;
    for (const Cause& cause : status.causes) {
      if (cause.code == Code::NodeDeletedUndrained) continue;
      const int64_t to = std::min(from + cause.costMs, end);
      attribute(pod, std::exchange(from, to), to, cause);
    }
  }

  // An empty node that nobody has deleted yet gets no cause. A deleted one that waits for a finalizer does.
  void attributeRemoval() {
    const int64_t drained = status_.phases.empty() || status_.phases.front().name != PhaseName::Drain
                                ? 0
                                : status_.phases.front().durationMs;
    const int64_t from = facts_.deletedAt ? std::max(toMillis(*facts_.deletedAt - start_), drained) : drained;
    const int64_t to = std::min(status_.nodeGoneMs.value_or(status_.durationMs), status_.durationMs);
    std::optional<Cause> cause = remembered(Code::Finalizer, "");
    if (facts_.deletedAt && !facts_.finalizers.empty() && to - from >= toMillis(kApiOverdue))
      cause = finalizerHolds(facts_.finalizers, "The node is empty");
    if (cause) attributor_.attribute(from, to, std::move(*cause));
  }

  NodeTeardown::Status& status_;
  const NodeFacts& facts_;
  BootTime start_;
  std::vector<Cause> earlier_;
  std::map<std::string, const Cause*, std::less<>> blocked_;  // by UID
  TimeAttributor attributor_;
};

}  // namespace

void explain(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start) {
  status.causes = Explainer(status, facts, start).run();
}

}  // namespace ebb::diagnosis
