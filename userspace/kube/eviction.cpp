#include "kube/eviction.h"

#include <algorithm>

#include "base/decode.h"

namespace ebb::kube {
namespace {

StartingPod::Container parseStartingContainer(json::View spec, json::View statuses, bool init) {
  StartingPod::Container container{.name = spec["name"].string(),
                                   .init = init && spec["restartPolicy"].text() != "Always"};
  for (const json::View status : statuses.items()) {
    if (status["name"].text() != container.name) continue;
    const json::View state = status["state"];
    container.running = static_cast<bool>(state["running"]);
    container.done =
        container.init ? state["terminated"]["exitCode"].integer() == 0 : status["ready"].isTrue();
    container.inStartupProbe = spec["startupProbe"] && !status["started"].isTrue();
    container.restarted = status["restartCount"].integer() > 0 || (state["terminated"] && !container.done);
    container.waitingReason = state["waiting"]["reason"].text();
    container.waitingMessage = state["waiting"]["message"].text();
  }
  return container;
}

StartingPod parseStartingPod(json::View object) {
  const json::View spec = object["spec"];
  const json::View status = object["status"];
  const Pod pod = parsePod(object);
  StartingPod starting{
      .meta = pod.meta, .scheduled = !pod.nodeName.empty(), .hasClaims = !pod.claims.empty()};
  for (const json::View condition : status["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    if (type == "PodScheduled") starting.schedulerMessage = condition["message"].text();
    starting.hasSandbox |= type == "PodReadyToStartContainers" && condition["status"].text() == "True";
  }
  for (const json::View init : spec["initContainers"].items())
    starting.containers.push_back(
        parseStartingContainer(init, status["initContainerStatuses"], /*init=*/true));
  for (const json::View app : spec["containers"].items())
    starting.containers.push_back(parseStartingContainer(app, status["containerStatuses"], /*init=*/false));
  return starting;
}

// The times of Events are whole seconds, so their versions break a tie.
Result<std::vector<StartingPod::Event>> eventsOf(const Client& client, const Meta& pod) {
  std::map<std::pair<std::string, int64_t>, StartingPod::Event> byTime;
  const auto keep = [&](json::View event) {
    const auto version = parseInteger<int64_t>(event["metadata"]["resourceVersion"].text());
    byTime[{event["lastTimestamp"].string(), version.value_or(0)}] = {event["reason"].string(),
                                                                      event["message"].string()};
  };
  EBB_TRY(client.list({.resource = {"", "v1", "events", "Event"},
                       .ns = pod.ns,
                       .fields = fieldIs("involvedObject.uid", pod.uid)},
                      keep, [] {}));
  std::vector<StartingPod::Event> events;
  events.reserve(byTime.size());
  for (auto& [time, event] : byTime) events.push_back(std::move(event));
  return events;
}

}  // namespace

BudgetCheck checkBudgets(const Pod& pod, std::vector<std::shared_ptr<const DisruptionBudget>> budgets) {
  std::erase_if(budgets, [&](const auto& budget) { return !budget->selects(pod); });
  BudgetCheck check;
  if (budgets.empty() || pod.meta.deleting() || pod.phase != PodPhase::Running) return check;
  if (budgets.size() > 1) {
    for (const auto& budget : budgets) check.conflicting.push_back(budget->meta.key());
    return check;
  }
  // Evicting an unready pod uses no allowed disruption if the policy is AlwaysAllow, or if the budget is met
  // without the pod.
  const DisruptionBudget& only = *budgets.front();
  if (pod.ready || !(only.evictsUnhealthy || (only.desired > 0 && only.healthy >= only.desired)))
    check.spent = budgets.front();
  return check;
}

UnhealthyPods unhealthyPodsOf(const DisruptionBudget& budget,
                              const std::vector<std::shared_ptr<const Pod>>& pods) {
  UnhealthyPods found;
  for (const auto& pod : pods) {
    if ((pod->ready && !pod->meta.deleting()) || pod->finished() || !budget.selects(*pod)) continue;
    if (!pod->ready) found.unready.push_back(pod->meta.name);
    if (pod->meta.deleting()) {
      found.terminating = pod->meta.name;
    } else if (!found.starting || pod->meta.createdAt > found.starting->meta.createdAt) {
      found.starting = pod;
    }
  }
  return found;
}

Result<StartingPod> readStartingPod(const Client& client, const Meta& pod) {
  StartingPod starting =
      EBB_TRY(client.get(Kind<StartingPod>{kPods.resource, parseStartingPod}, pod.name, pod.ns));
  const auto next = std::ranges::find(starting.containers, false, &StartingPod::Container::done);
  if (starting.scheduled && next != starting.containers.end() && !next->running)
    starting.events = eventsOf(client, pod).value_or(starting.events);
  return starting;
}

}  // namespace ebb::kube
