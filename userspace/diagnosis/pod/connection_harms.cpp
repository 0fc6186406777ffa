// Finds the connections that a stop broke, and the preStop sleep that would have saved them.
#include <algorithm>

#include "diagnosis/pod/harms.h"

namespace ebb::diagnosis {
namespace {

// kube-proxy rewrites its rules at most once a second, so no balancer can be relied on to know sooner.
constexpr Duration kFastestBalancer = 1s;
// This covers kube-proxy and ingress-nginx. It is recommended if the pod was gone too soon to measure
// anything.
constexpr int64_t kUsualSleepSeconds = 5;
// Probes alone can open three connections a second.
constexpr int64_t kBusyPerMinute = 300;

class Connections {
 public:
  Connections(const PodMilestones& milestones, const Traffic& traffic, PodTeardown::Status& status)
      : milestones_(milestones), traffic_(traffic), status_(status) {
    if (traffic.lastArrivalAt)
      lastArrival_ = std::max(*traffic.lastArrivalAt - milestones.start, Duration::zero());
  }

  void run() {
    measureSleep();
    add(HarmCode::ConnectionsRefused, Basis::Observed, &PortTraffic::refused,
        [&](int64_t count, const std::string& ports) {
          return fmt::format(
              "{} on {}; the last came {} after the deletion.{}", count, ports,
              formatDuration(lastArrival_.value_or(0s)),
              stillArriving() ? " More came after the pod's network had gone, and are not counted." : "");
        });
    if (status_.harms.empty()) inferLateClients();
    add(HarmCode::ConnectionsReset, Basis::Observed, &PortTraffic::reset,
        [](int64_t count, const std::string& ports) {
          return fmt::format("{} on {} had not been accepted or had unread data.",
                             counted(static_cast<size_t>(count), "connection"), ports);
        });
    add(HarmCode::RequestsCut, Basis::Inferred, &PortTraffic::cut,
        [](int64_t count, const std::string& ports) {
          return fmt::format("{} on {} {} closed with a request unanswered.",
                             counted(static_cast<size_t>(count), "connection"), ports,
                             count == 1 ? "was" : "were");
        });
    for (const PortTraffic& port : traffic_.ports) addSidecar(port);
  }

 private:
  [[nodiscard]] const ContainerMilestones* containerWith(const std::string& id) const {
    const auto found = std::ranges::find(milestones_.containers, id, &ContainerMilestones::id);
    return found == milestones_.containers.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string nameOfContainer(const std::string& id) const {
    const ContainerMilestones* container = containerWith(id);
    if (container == nullptr && milestones_.containers.size() == 1)
      container = &milestones_.containers.front();
    return container == nullptr ? "" : container->name;
  }

  // Returns the first listener that closed before any balancer could have known, if the pod was busy.
  [[nodiscard]] const PortTraffic* closedTooSoon() const {
    if (traffic_.acceptedPerMinute < kBusyPerMinute || milestones_.unannounced()) return nullptr;
    const auto port = std::ranges::find_if(traffic_.ports, [&](const PortTraffic& each) {
      return each.closedAt && *each.closedAt - milestones_.start < kFastestBalancer;
    });
    return port == traffic_.ports.end() ? nullptr : &*port;
  }

  // A packet that comes after the network has gone never reaches the pod.
  [[nodiscard]] bool stillArriving() const {
    const Moment gone = earliest(milestones_.networkDown, milestones_.removed);
    return traffic_.lastArrivalAt && gone && *gone - *traffic_.lastArrivalAt < 500ms;
  }

  [[nodiscard]] int64_t presentSleep() const {
    int64_t longest = 0;
    for (const ContainerMilestones& container : milestones_.containers)
      longest = std::max(longest, container.hook.sleepSeconds);
    return longest;
  }

  void measureSleep() {
    TrafficSummary& summary = status_.traffic.emplace(TrafficSummary{.connections = traffic_.arrivals});
    if (!traffic_.seesRefusals) summary.notWatched = "This kernel does not report refused connections.";
    if (!lastArrival_ && closedTooSoon() == nullptr) return;
    if (lastArrival_) summary.lastConnectionMs = toMillis(*lastArrival_);
    summary.atLeast = !lastArrival_ || stillArriving() || !traffic_.seesRefusals || !milestones_.complete;
    // One second is added for a balancer that is slower next time.
    const int64_t needed = std::chrono::ceil<std::chrono::seconds>(lastArrival_.value_or(0s)).count() + 1;
    summary.sleepSeconds = summary.atLeast && lastArrival_ < kFastestBalancer ? kUsualSleepSeconds : needed;
    if (summary.atLeast || presentSleep() < std::max<int64_t>(3 * needed, 10)) return;
    summary.advice = fmt::format(
        "The preStop sleep of {}s is far longer than this traffic needed. {}s would have been enough.",
        presentSleep(), needed);
  }

  [[nodiscard]] Harm withSleep(Harm harm) const {
    const int64_t seconds =
        status_.traffic.value_or(TrafficSummary()).sleepSeconds.value_or(kUsualSleepSeconds);
    harm.fix = fmt::format(fmt::runtime(harm.fix),
                           fmt::format("at least {}s", std::max(seconds, presentSleep() + 1)));
    return harm;
  }

  void add(HarmCode code, Basis basis, uint32_t PortTraffic::*counter, const auto& describe) {
    int64_t count = 0;
    std::vector<std::string> numbers;
    std::string container;
    for (const PortTraffic& port : traffic_.ports) {
      if (port.*counter == 0) continue;
      if (count == 0) container = nameOfContainer(port.closedBy);
      count += port.*counter;
      numbers.push_back(std::to_string(port.number));
    }
    if (count == 0) return;
    const std::string ports = fmt::format("port{} {}", numbers.size() > 1 ? "s" : "", join(numbers, ", "));
    status_.harms.emplace_back(withSleep(harmOf(code, basis, describe(count, ports), count))).container =
        container;
  }

  // A server that exits at once is gone before most late clients come.
  void inferLateClients() {
    const PortTraffic* port = closedTooSoon();
    if (port == nullptr) return;
    const Duration closed =
        std::max(port->closedAt.value_or(milestones_.start) - milestones_.start, Duration::zero());
    const int64_t expected = std::min<int64_t>(traffic_.acceptedPerMinute, INT32_MAX) *
                             toMillis(kFastestBalancer - closed) / 60'000;
    if (expected == 0) return;
    const std::string detail = fmt::format(
        "About {} on port {}. The pod was accepting {} connections a second, and closed its listener {} "
        "after the deletion, before a balancer could have known.",
        expected, port->number, traffic_.acceptedPerMinute / 60, formatDuration(closed));
    status_.harms
        .emplace_back(withSleep(harmOf(HarmCode::ConnectionsRefused, Basis::Inferred, detail, expected)))
        .container = nameOfContainer(port->closedBy);
  }

  // A reset does not show which container got it, so it counts only if exactly one other was still running.
  void addSidecar(const PortTraffic& port) {
    const ContainerMilestones* called = containerWith(port.closedBy);
    const int64_t count = int64_t{port.refusedWithin} + port.resetWithin;
    if (called == nullptr || count == 0) return;
    std::vector<const ContainerMilestones*> callers;
    for (const ContainerMilestones& other : milestones_.containers) {
      const bool fits = port.caller.empty() ? other.ended().value_or(BootTime::max()) > port.closedAt
                                            : other.id == port.caller;
      if (fits && &other != called) callers.push_back(&other);
    }
    // A native sidecar is meant to outlive the container that it calls.
    if (callers.size() != 1 || (callers.front()->sidecar && !called->sidecar)) return;
    Harm& harm = status_.harms.emplace_back(
        harmOf(HarmCode::SidecarStoppedFirst, port.caller.empty() ? Basis::Inferred : Basis::Observed,
               fmt::format("Container {} had closed port {}, so {} of container {} failed.", called->name,
                           port.number, counted(static_cast<size_t>(count), "call"), callers.front()->name),
               count));
    harm.container = called->name;
  }

  const PodMilestones& milestones_;
  const Traffic& traffic_;
  PodTeardown::Status& status_;
  std::optional<Duration> lastArrival_;
};

}  // namespace

void findConnectionHarms(const PodMilestones& milestones, PodTeardown::Status& status) {
  if (milestones.containers.empty()) return;
  if (milestones.first->pod.hostNetwork) {
    status.traffic = TrafficSummary{.notWatched = "The pod uses the node's network."};
  } else if (milestones.traffic == nullptr) {
    status.traffic = TrafficSummary{.notWatched = "The agent did not count this pod's connections."};
  } else {
    Connections(milestones, *milestones.traffic, status).run();
  }
}

}  // namespace ebb::diagnosis
