#include "diagnosis/forecast/spec_risks.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/monitors.h"

namespace ebb::diagnosis {
namespace {

// Most balancers have stopped sending by then. One stop under load measures the real need.
constexpr int64_t kGuessedSleepSeconds = 5;

void addBudgetRisk(const RunningWorkload& workload, TeardownStatus& risks) {
  if (workload.budgets.empty()) return;
  std::vector<std::string> keys;
  keys.reserve(workload.budgets.size());
  for (const auto& [key, status] : workload.budgets) keys.push_back(key);
  const BudgetStatus& budget = workload.budgets.front().second;
  if (keys.size() > 1) {
    risks.causes.push_back(evictionAmbiguous(keys));
  } else if (budget.neverAllows()) {
    risks.causes.push_back(
        causeOf(Code::EvictionBlocked, Basis::Inferred,
                {.reason = Reason::BudgetNeverAllows, .count = budget.expected, .limit = budget.desired},
                keys.front()));
  } else if (workload.budgetRefuses) {
    risks.causes.push_back(evictionBlocked(keys.front(), budget.healthy, budget.desired, {}));
  }
}

// A native sidecar stops after the others, and an exporter has no clients to wait for.
bool mustOutlastClients(const Container& container, const Pod& pod) {
  bool hasPorts = false;
  for (const ContainerPort& port : pod.ports) {
    if (port.container != container.name) continue;
    if (!isMonitoringPort(pod, port.number)) return !container.init;
    hasPorts = true;
  }
  return !container.init && !hasPorts;
}

}  // namespace

void addPlacementRisks(const RunningWorkload& workload, TeardownStatus& risks) {
  const std::string kind = workload.newest.workloadOrSelf().kind;
  if (kind == "DaemonSet" || workload.newest.isStatic()) return;
  addBudgetRisk(workload, risks);
  if (kind == "Job") return;
  const Facts facts{.reason = workload.pods == 1 ? Reason::OnlyReplica : Reason::OnOneNode,
                    .count = workload.pods,
                    .names = {{"service", workload.service}, {"node", workload.onlyNode}}};
  if (workload.pods == 1 ? workload.service.empty() : workload.onlyNode.empty()) return;
  Harm& outage = risks.harms.emplace_back(harmOf(HarmCode::NoReadyReplica, Basis::Inferred, facts));
  const bool evictedInTurn =
      workload.pods > 1 && !workload.budgets.empty() && workload.budgets.front().second.desired > 0;
  if (workload.service.empty() || evictedInTurn) outage.severity = Severity::Info;
}

void addHookRisks(const RunningWorkload& workload, TeardownStatus& risks) {
  const Pod& pod = workload.newest;
  const Container* longest = nullptr;
  const Container* shortest = nullptr;
  bool mayWait = false;
  for (const Container& container : pod.containers) {
    if (!mustOutlastClients(container, pod)) continue;
    const int64_t seconds = container.preStop.sleepSeconds;
    // Nothing shows how long any other hook takes.
    if (container.preStop.kind != HookKind::None && seconds == 0) {
      mayWait = true;
      continue;
    }
    if (longest == nullptr || seconds > longest->preStop.sleepSeconds) longest = &container;
    if (shortest == nullptr || seconds < shortest->preStop.sleepSeconds) shortest = &container;
  }
  if (longest == nullptr) return;
  const int64_t sleep = longest->preStop.sleepSeconds;
  if (sleep == 0 && !mayWait && !workload.service.empty()) {
    risks.harms.push_back(harmOf(HarmCode::ConnectionsRefused, Basis::Inferred,
                                 {.reason = Reason::NoSleep,
                                  .seconds = kGuessedSleepSeconds,
                                  .names = {{"service", workload.service}}}));
  }
  if (shortest->preStop.sleepSeconds < sleep) {
    risks.harms.push_back(harmOf(HarmCode::SidecarStoppedFirst, Basis::Inferred,
                                 {.reason = Reason::SleepsDiffer,
                                  .limit = shortest->preStop.sleepSeconds,
                                  .seconds = sleep,
                                  .names = {{"caller", longest->name}, {"called", shortest->name}}}));
  }
  if (sleep > 0 && sleep + 1 >= pod.graceSeconds) {
    const bool outlasts = sleep >= pod.graceSeconds;
    risks.causes.push_back(causeOf(outlasts ? Code::SlowHook : Code::KilledAtDeadline, Basis::Inferred,
                                   {.reason = outlasts ? Reason::SleepOutlastsGrace : Reason::SleepFillsGrace,
                                    .limit = pod.graceSeconds,
                                    .seconds = sleep}));
  }
}

}  // namespace ebb::diagnosis
