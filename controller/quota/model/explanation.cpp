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

void explainWait(QuotaState& state, Explanation& explanation) {
  const Queue& queue = state.totals().queueOf(explanation.quota.name);
  explanation.queued = queue.size();
  explanation.position =
      static_cast<size_t>(std::distance(queue.begin(), queue.upper_bound(explanation.pod)));
  explanation.setWait(Waits(explanation.quota, explanation.usage, queue).at(explanation.position - 1));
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
