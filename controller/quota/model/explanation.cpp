#include "controller/quota/model/explanation.h"

#include <algorithm>

namespace ebb::quota {
namespace {

std::string howChosen(const Origin& origin, const TreeNode& node) {
  if (origin.label == node.name) return "the pod's label names it";
  if (!origin.label.empty())
    return fmt::format("the pod's label names {}, which does not exist", origin.label);
  if (node.key == keyOf(origin.ns, origin.ns)) return "it has the same name as the pod's namespace";
  if (std::ranges::count(node.spec.namespaces, origin.ns) > 0) return "it lists the pod's namespace";
  return "no other quota matches the pod";
}

std::string detailOf(PodQuotaState podState, const Pod& pod) {
  if (podState == PodQuotaState::Bound) return fmt::format("It is on node {}, and counts.", pod.nodeName);
  if (podState == PodQuotaState::Claimed)
    return "It is admitted, and the controller has not removed its gate yet.";
  if (podState == PodQuotaState::Released)
    return "It has finished or is being deleted, and no longer counts.";
  if (pod.gates.empty()) return "It counts, and waits for the scheduler, not for its quota.";
  return fmt::format("It counts, and waits for other gates: {}.", join(pod.gates, ", "));
}

std::string detailOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::Fits:
      return "It fits. If it stays gated, check that ebb-controller runs with --enable=quota.";
    case Verdict::OverMax:
      return "It asks for more than the quota's max, so it cannot start until that is raised.";
    case Verdict::OverMin:
      return "It is not preemptible, and such pods must together fit within the quota's min.";
    case Verdict::OverRuntime:
      break;
  }
  return "It does not fit in what the quota may use now.";
}

void explainWait(QuotaState& state, Explanation& explanation) {
  const Queue& queue = state.totals().queues().at(explanation.quota.name);
  explanation.queued = queue.size();
  explanation.position =
      static_cast<size_t>(std::distance(queue.begin(), queue.upper_bound(explanation.pod)));
  const std::string closed = whyClosed(explanation.quota, state.quota(explanation.quota.key).get());
  if (!closed.empty()) {
    explanation.reason = "Closed";
    explanation.detail = fmt::format("The quota admits nothing: {}.", closed);
    return;
  }
  const auto decisions = decide(explanation.quota.spec, explanation.usage, queue, queue.size());
  const bool reached = decisions.size() >= explanation.position;
  const Decision& decision = reached ? decisions[explanation.position - 1] : decisions.back();
  explanation.shortfalls = decision.shortfalls;
  explanation.reason = reached ? nameOf(decision.verdict) : "Behind";
  explanation.detail = reached
                           ? detailOf(decision.verdict)
                           : fmt::format("It is behind {}, which does not fit in what the quota may use now.",
                                         decision.pod->meta.key());
}

std::vector<TerminatingPod> terminatingPodsOf(QuotaState& state, const std::string& quota) {
  std::vector<TerminatingPod> terminating;
  const Tree& tree = state.totals().tree();
  for (const auto& [uid, entry] : state.entries()) {
    const Pod& pod = *entry.pod;
    const bool leaving = entry.abandonedAt || pod.meta.deleting();
    if (!leaving || entry.podState == PodQuotaState::Released || tree.quotaOf(Origin::of(pod)).name != quota)
      continue;
    terminating.push_back(
        {pod.meta.key(), pod.nodeName,
         entry.abandonedAt ? "removed by force, and its processes may still run" : "terminating",
         pod.requests});
  }
  std::ranges::sort(terminating, {}, &TerminatingPod::pod);
  return terminating;
}

}  // namespace

Explanation explain(QuotaState& state, const PodPtr& pod) {
  const Origin origin = Origin::of(*pod);
  const Tree& tree = state.totals().tree();
  const TreeNode& node = tree.quotaOf(origin);
  const PodQuotaState podState = state.find(pod->meta.uid)->podState;
  Explanation explanation{.pod = pod,
                          .quota = node,
                          .chosenBy = howChosen(origin, node),
                          .usage = state.usages().at(node.name),
                          .podState = podState,
                          .reason = std::string(nameOf(podState)),
                          .detail = detailOf(podState, *pod),
                          .terminating = terminatingPodsOf(state, node.name)};
  if (podState == PodQuotaState::Waiting) explainWait(state, explanation);
  const size_t shown = std::min(explanation.terminating.size(), Explanation::kMaxTerminating);
  explanation.moreTerminating = explanation.terminating.size() - shown;
  explanation.terminating.resize(shown);
  for (const QuotaProblem& problem : tree.problems()) {
    if (problem.key == node.key) explanation.warnings.push_back(problem.message);
  }
  return explanation;
}

}  // namespace ebb::quota
