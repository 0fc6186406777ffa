#include "controller/quota/model/explanation.h"

#include <algorithm>

namespace ebb::quota {
namespace {

std::string howChosen(const Origin& origin, const Branch& branch) {
  if (origin.label == branch.name) return "the pod's label names it";
  if (!origin.label.empty())
    return fmt::format("the pod's label names {}, which does not exist", origin.label);
  if (branch.key == keyOf(origin.ns, origin.ns)) return "it is named as the pod's namespace";
  if (std::ranges::count(branch.terms.namespaces, origin.ns) > 0) return "it lists the pod's namespace";
  return "no other quota takes the pod";
}

std::string detailOf(Standing standing, const Pod& pod) {
  if (standing == Standing::Bound) return fmt::format("It is on node {}, and counts.", pod.nodeName);
  if (standing == Standing::Claimed) return "It is admitted, and the controller has yet to remove its gate.";
  if (standing == Standing::Released) return "It has finished or is being deleted, and no longer counts.";
  if (pod.gates.empty()) return "It counts, and waits for the scheduler, not for its quota.";
  return fmt::format("It counts, and waits for other gates: {}.", join(pod.gates, ", "));
}

std::string detailOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::Fits:
      return "It fits. If it stays gated, see that ebb-controller runs with --enable=quota.";
    case Verdict::OverMax:
      return "It asks for more than the quota's max, so it cannot start until that is raised.";
    case Verdict::OverMin:
      return "It is not preemptible, and such pods must together fit within the quota's min.";
    case Verdict::OverRuntime:
      break;
  }
  return "It does not fit in what the quota may use now.";
}

void explainWait(Books& books, Explanation& explanation) {
  const Queue& queue = books.ledger().queues().at(explanation.quota.name);
  explanation.queued = queue.size();
  explanation.position =
      static_cast<size_t>(std::distance(queue.begin(), queue.upper_bound(explanation.pod)));
  const std::string closed = whyClosed(explanation.quota, books.quota(explanation.quota.key).get());
  if (!closed.empty()) {
    explanation.reason = "Closed";
    explanation.detail = fmt::format("The quota admits nothing: {}.", closed);
    return;
  }
  const auto decisions = decide(explanation.quota.terms, explanation.balance, queue, queue.size());
  const bool reached = decisions.size() >= explanation.position;
  const Decision& decision = reached ? decisions[explanation.position - 1] : decisions.back();
  explanation.shortfalls = decision.shortfalls;
  explanation.reason = reached ? nameOf(decision.verdict) : "Behind";
  explanation.detail = reached
                           ? detailOf(decision.verdict)
                           : fmt::format("It is behind {}, which does not fit in what the quota may use now.",
                                         decision.pod->meta.key());
}

std::vector<Leaver> leaversOf(Books& books, const std::string& quota) {
  std::vector<Leaver> leavers;
  const Tree& tree = books.ledger().tree();
  for (const auto& [uid, entry] : books.entries()) {
    const Pod& pod = *entry.pod;
    const bool leaving = entry.abandonedAt || pod.meta.deleting();
    if (!leaving || entry.standing == Standing::Released || tree.quotaOf(Origin::of(pod)).name != quota)
      continue;
    leavers.push_back(
        {pod.meta.key(), pod.nodeName,
         entry.abandonedAt ? "removed by force, and its processes may still run" : "terminating",
         pod.requests});
  }
  std::ranges::sort(leavers, {}, &Leaver::pod);
  return leavers;
}

}  // namespace

Explanation explain(Books& books, const PodPtr& pod) {
  const Origin origin = Origin::of(*pod);
  const Tree& tree = books.ledger().tree();
  const Branch& branch = tree.quotaOf(origin);
  const Standing standing = books.find(pod->meta.uid)->standing;
  Explanation explanation{.pod = pod,
                          .quota = branch,
                          .chosenBy = howChosen(origin, branch),
                          .balance = books.balances().at(branch.name),
                          .standing = standing,
                          .reason = std::string(nameOf(standing)),
                          .detail = detailOf(standing, *pod),
                          .leavers = leaversOf(books, branch.name)};
  if (standing == Standing::Waiting) explainWait(books, explanation);
  const size_t shown = std::min(explanation.leavers.size(), Explanation::kMostLeavers);
  explanation.moreLeavers = explanation.leavers.size() - shown;
  explanation.leavers.resize(shown);
  for (const Complaint& complaint : tree.complaints()) {
    if (complaint.key == branch.key) explanation.warnings.push_back(complaint.message);
  }
  return explanation;
}

}  // namespace ebb::quota
