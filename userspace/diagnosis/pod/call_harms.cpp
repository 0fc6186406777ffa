// Finds the calls between a pod's containers that a stop broke. A call that a proxy made for a client is that
// client's request. A call to a container that should have outlived its caller is a wrong order.
#include <algorithm>

#include "diagnosis/pod/clients.h"
#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/known_programs.h"
#include "diagnosis/pod/sleep.h"

namespace ebb::diagnosis {
namespace {

// The containers of a pod get their signals at different times, but within this time of each other.
constexpr Duration kSignalSpread = 2s;
constexpr Duration kOutlivedBy = 500ms;

// Judges the calls to one port of one container.
class Calls {
 public:
  Calls(const StopMilestones& stop, const PortTraffic& port, const ContainerMilestones& called)
      : stop_(stop), port_(port), called_(called), front_(findFront()), caller_(findCaller()) {}

  void addHarmsTo(std::vector<Harm>& harms) const {
    const int64_t failed = int64_t{port_.refusedWithin} + port_.resetWithin;
    if (port_.protocol == Protocol::Unix && isBehindProxy() && clientsCameAfterClose()) {
      harms.push_back(harm(HarmCode::ConnectionsRefused, Basis::Inferred, Reason::BehindProxyOnSocket,
                           requestsSinceClose()));
    } else if (failed > 0 && relaysClients()) {
      harms.push_back(
          harm(HarmCode::ConnectionsRefused, Basis::Observed, Reason::BehindProxy, withoutProbes(failed)));
    } else if (failed > 0 && stoppedBeforeItsCaller()) {
      harms.push_back(harm(HarmCode::SidecarStoppedFirst,
                           port_.caller.empty() ? Basis::Inferred : Basis::Observed, std::nullopt, failed));
    }
    if (port_.cutWithin > 0 && isBehindProxy() && !traitsOf(stop_, port_).silenceIsNormal)
      harms.push_back(harm(HarmCode::RequestsCut, Basis::Inferred, Reason::CutBehindProxy, port_.cutWithin));
  }

  // No tracepoint shows a failed call to a Unix socket, so only a known proxy's are inferred.
  [[nodiscard]] bool areUnclear() const {
    if (port_.protocol != Protocol::Unix || !port_.closedAt || isBehindProxy()) return false;
    return std::ranges::any_of(stop_.containers, [&](const ContainerMilestones& other) {
      const bool isIdleProxy = proxyRankOf(&other) > proxyRankOf(&called_);
      return &other != &called_ && !isIdleProxy &&
             other.ended().value_or(stop_.end) > *port_.closedAt + kOutlivedBy;
    });
  }

 private:
  // Returns the port on which clients last used the caller, or null.
  [[nodiscard]] const PortTraffic* findFront() const {
    const PortTraffic* front = nullptr;
    for (const PortTraffic& other : stop_.clients.ports) {
      const bool ofCaller = port_.caller.empty() || other.closedBy.empty() || other.closedBy == port_.caller;
      if (&other != &port_ && ofCaller && wasServed(stop_, other) &&
          (front == nullptr || other.activity.lastUseAt() > front->activity.lastUseAt()))
        front = &other;
    }
    return front;
  }

  // A reset or a cut does not show who called. That is then the front, or the only other container that ran.
  [[nodiscard]] const ContainerMilestones* findCaller() const {
    if (!port_.caller.empty()) return stop_.container(port_.caller);
    if (front_ != nullptr) return stop_.container(front_->closedBy);
    const auto outlived = [&](const ContainerMilestones& other) {
      return &other != &called_ && other.ended().value_or(BootTime::max()) > port_.closedAt;
    };
    return std::ranges::count_if(stop_.containers, outlived) == 1
               ? &*std::ranges::find_if(stop_.containers, outlived)
               : nullptr;
  }

  [[nodiscard]] bool isBehindProxy() const {
    return front_ != nullptr && proxyRankOf(caller_) > proxyRankOf(&called_);
  }

  [[nodiscard]] bool clientsCameAfterClose() const {
    const bool accepted = front_->activity.lastArrivalAt > port_.closedAt && requestsSinceClose(0) > 0;
    return port_.closedAt && (front_->activity.lastRequestAt > port_.closedAt || accepted);
  }

  // Of two that look alike, the caller relays its clients if it still listened when the call failed.
  [[nodiscard]] bool relaysClients() const {
    if (front_ == nullptr || !clientsCameAfterClose()) return false;
    if (proxyRankOf(caller_) != proxyRankOf(&called_)) return isBehindProxy();
    // A server wakes its own workers with a call to its own port.
    const bool callsItself = caller_ == &called_ && wasServed(stop_, port_);
    return !callsItself && front_->closedAt.value_or(BootTime::max()) > port_.lastFailureWithinAt;
  }

  // A proxy without clients has relayed only probes. A caller that ends at its own signal has no shutdown
  // that could need the other container.
  [[nodiscard]] bool stoppedBeforeItsCaller() const {
    if (caller_ == nullptr || caller_ == &called_ || proxyRankOf(caller_) > proxyRankOf(&called_))
      return false;
    if (!caller_->signalled || !port_.lastFailureWithinAt ||
        *caller_->signalled - kSignalSpread > port_.closedAt)
      return true;
    const bool diedOfSignal =
        caller_->diedOfStopSignal() && caller_->exited < *caller_->signalled + kOutlivedBy;
    return !diedOfSignal && port_.lastFailureWithinAt > caller_->signalled;
  }

  // Each connection that the front accepted carried a request. So did an older one, if it was used.
  [[nodiscard]] int64_t requestsSinceClose(int64_t atLeast = 1) const {
    int64_t accepted = port_.arrivalsSinceClose;
    for (const PortTraffic& other : stop_.traffic->ports) accepted -= other.refused;
    const auto ofClients =
        static_cast<int64_t>(front_->activity.arrivals % INT32_MAX) - front_->refused - front_->dropped;
    return std::max(std::min(accepted, ofClients), atLeast);
  }

  // Not every probe of the pod is relayed, so the clients' own connections are a floor.
  [[nodiscard]] int64_t withoutProbes(int64_t failed) const {
    return std::max(failed - port_.probesSinceClose, std::min(failed, requestsSinceClose()));
  }

  [[nodiscard]] Harm harm(HarmCode code, Basis basis, std::optional<Reason> reason, int64_t count) const {
    Facts facts{.reason = reason, .count = count, .names = {{"called", called_.name}}};
    if (caller_ != nullptr) facts.names["caller"] = caller_->name;
    if (port_.protocol == Protocol::Tcp) facts.ports = std::vector{port_.number};
    Harm found = harmOf(code, basis, std::move(facts));
    found.container = called_.name;
    if (port_.protocol == Protocol::Tcp) found.port = port_.number;
    if (code == HarmCode::ConnectionsRefused)
      found.remedy = remedyForLateClients(stop_, port_, RemedyKind::EndKeepAlive);
    return found;
  }

  const StopMilestones& stop_;
  const PortTraffic& port_;
  const ContainerMilestones& called_;
  const PortTraffic* front_;
  const ContainerMilestones* caller_;
};

// The Unix socket of a container that also listens on TCP is usually for its administration.
std::vector<Calls> callsIn(const StopMilestones& stop) {
  std::vector<Calls> all;
  for (const PortTraffic& port : stop.clients.ports) {
    const ContainerMilestones* called = stop.container(port.closedBy);
    const auto isTcpOfCalled = [&](const PortTraffic& other) {
      return other.protocol == Protocol::Tcp && other.closedBy == port.closedBy;
    };
    const bool matters = port.protocol == Protocol::Unix
                             ? std::ranges::none_of(stop.clients.ports, isTcpOfCalled)
                             : port.refusedWithin > 0 || port.resetWithin > 0 || port.cutWithin > 0;
    if (called != nullptr && matters) all.emplace_back(stop, port, *called);
  }
  return all;
}

}  // namespace

std::vector<Harm> callHarms(const StopMilestones& stop) {
  std::vector<Harm> harms;
  for (const Calls& calls : callsIn(stop)) calls.addHarmsTo(harms);
  return harms;
}

bool hasUnclearCalls(const StopMilestones& stop) {
  return std::ranges::any_of(callsIn(stop), &Calls::areUnclear);
}

}  // namespace ebb::diagnosis
