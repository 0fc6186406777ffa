#include "diagnosis/pod/sleep.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/clients.h"

namespace ebb::diagnosis {
namespace {

// This covers kube-proxy and ingress-nginx. It is recommended if nothing could be measured.
constexpr int64_t kUsualSleepSeconds = 5;
// kube-proxy rewrites its rules at most once a second, so no balancer can be relied on to know sooner.
constexpr Duration kFastestBalancer = 1s;
// Requests on an old connection that end this long before the listener closes have ended by themselves.
constexpr Duration kLeftBefore = 1s;

bool closedByKill(const StopMilestones& stop, const PortTraffic& port) {
  const ContainerMilestones* container = stop.container(port.closedBy);
  return container != nullptr && container->killed && port.closedAt >= container->killed;
}

// A client that keeps its connection sends until the pod closes it, and then connects again, however long the
// pod sleeps. Only what ended by itself shows when the balancer learned of the deletion.
Moment lastNeedOf(const StopMilestones& stop, const PortTraffic& port, const Activity& activity) {
  const BootTime closed = port.closedAt.value_or(stop.end);
  const bool reconnected = closedByKill(stop, port) && activity.lastArrivalAt >= closed;
  const bool left = activity.lastRequestAt >= stop.start && activity.lastRequestAt < closed - kLeftBefore;
  return std::max(reconnected ? Moment() : activity.lastArrivalAt, left ? activity.lastRequestAt : Moment());
}

Moment lastNeedOf(const StopMilestones& stop) {
  Moment last;
  for (const PortTraffic& port : stop.clients.ports) {
    if (!port.isExternal()) continue;
    last = std::max(last, lastNeedOf(stop, port, port.activity));
    for (const CallerTraffic& caller : stop.clients.callers) {
      if (caller.calls(port)) last = std::max(last, lastNeedOf(stop, port, caller.activity));
    }
  }
  return last;
}

// Returns whether the clients had been silent for so long that they must have learned of the deletion. For
// frequent clients, the margin of the recommended sleep is long enough.
bool fellSilent(const StopMilestones& stop, const PortTraffic& port, BootTime until) {
  const Activity& activity = port.activity;
  const Duration pause = std::max<Duration>(activity.firstArrivalAt.value_or(stop.start) - stop.start,
                                            1ms * std::min<int64_t>(activity.longestGapMs, INT32_MAX));
  const BootTime last = std::max(stop.start + kFastestBalancer, activity.lastArrivalAt.value_or(stop.start));
  return until - last >= std::max(kFastestBalancer, 3 * pause);
}

// A native sidecar stops only after the others, so their sleep covers it.
std::vector<const ContainerMilestones*> containersThatServe(const StopMilestones& stop) {
  std::vector<const ContainerMilestones*> all;
  std::vector<const ContainerMilestones*> serving;
  for (const ContainerMilestones& container : stop.containers) {
    if (container.sidecar) continue;
    all.push_back(&container);
    const bool serves = std::ranges::any_of(stop.clients.ports, [&](const PortTraffic& port) {
      const bool isCalled = port.protocol == Protocol::Unix || port.servedWithin || port.refusedWithin > 0;
      return port.closedBy == container.id && (isCalled || wasServed(stop, port));
    });
    if (serves) serving.push_back(&container);
  }
  return serving.empty() ? all : serving;
}

}  // namespace

bool mayLackClients(const StopMilestones& stop) {
  const Traffic& clients = stop.clients;
  if (clients.lostFlows || (clients.failing() && stop.complete)) return true;
  if (clients.seesConntrack || std::ranges::any_of(clients.ports, &PortTraffic::dropped)) return false;
  // Nothing shows that this node would have seen a packet after the pod's network had gone.
  return stop.unreachable && std::ranges::any_of(clients.ports, [&](const PortTraffic& port) {
           return clients.lacksConntrack ? wasServed(stop, port) && !fellSilent(stop, port, *stop.unreachable)
                                         : port.activity.lastArrivalAt > *stop.unreachable - 500ms;
         });
}

void describeSleep(const StopMilestones& stop, TrafficSummary& summary) {
  const Moment lastNeed = lastNeedOf(stop);
  if (!lastNeed) return;
  const Duration last = std::max(*lastNeed, stop.start) - stop.start;
  summary.atLeast = mayLackClients(stop) || !stop.clients.seesRefusals || !stop.complete;
  // One second is added for a balancer that is slower next time.
  const int64_t needed = std::chrono::ceil<std::chrono::seconds>(last).count() + 1;
  summary.sleepSeconds = summary.atLeast && last < kFastestBalancer ? kUsualSleepSeconds : needed;
  int64_t present = 0;
  for (const ContainerMilestones& container : stop.containers)
    present = std::max(present, container.hook.sleepSeconds);
  if (!summary.atLeast && present >= std::max<int64_t>(3 * needed, 10))
    summary.advice = sentenceOf({.reason = Reason::SleepTooLong, .limit = needed, .seconds = present});
}

Remedy remedyForLateClients(const StopMilestones& stop, const PortTraffic& port, RemedyKind otherwise) {
  if (closedByKill(stop, port)) return {RemedyKind::ExitInTime};
  TrafficSummary measured;
  describeSleep(stop, measured);
  Remedy remedy{RemedyKind::AddSleep, measured.sleepSeconds.value_or(kUsualSleepSeconds)};
  std::vector<std::string> names;
  for (const ContainerMilestones* container : containersThatServe(stop)) {
    // A sleep that was seen to be enough needs no further margin.
    if (container->hook.sleepSeconds + (measured.sleepSeconds ? 1 : 0) < remedy.seconds ||
        container->hook.sleepSeconds == 0)
      names.push_back(container->name);
  }
  if (names.empty()) return {otherwise};
  std::ranges::sort(names);
  if (stop.containers.size() > 1) remedy.containers = std::move(names);
  return remedy;
}

}  // namespace ebb::diagnosis
