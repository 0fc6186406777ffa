// Finds the requests from outside the pod that a stop broke.
#include <algorithm>

#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/known_programs.h"
#include "diagnosis/pod/sleep.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kMaxCallers = 8;

struct CountedHarm {
  HarmCode code;
  uint32_t PortTraffic::*ofPort;
  uint32_t CallerTraffic::*ofCaller;
  Protocol protocol = Protocol::Tcp;
  Basis basis = Basis::Observed;
  std::optional<Reason> reason;
  RemedyKind ifSleepIsEnough = RemedyKind::FinishRequests;
};

constexpr auto kCountedHarms = std::to_array<CountedHarm>({
    {HarmCode::ConnectionsRefused, &PortTraffic::refused, &CallerTraffic::refused},
    {HarmCode::ConnectionsDropped, &PortTraffic::dropped, &CallerTraffic::dropped},
    {HarmCode::DatagramsDropped, &PortTraffic::dropped, &CallerTraffic::dropped, Protocol::Udp},
    {HarmCode::ConnectionsReset, &PortTraffic::reset, &CallerTraffic::reset},
    {HarmCode::ConnectionsReset, &PortTraffic::crossed, &CallerTraffic::crossed, Protocol::Tcp,
     Basis::Observed, Reason::CrossedClose, RemedyKind::EndKeepAlive},
    {HarmCode::RequestsCut, &PortTraffic::cut, &CallerTraffic::cut, Protocol::Tcp, Basis::Inferred},
});

std::vector<Caller> callersOf(const Traffic& traffic, const PortTraffic& port, const CountedHarm& kind) {
  std::vector<Caller> callers;
  for (const CallerTraffic& caller : traffic.callers) {
    if (caller.calls(port) && caller.*kind.ofCaller > 0)
      callers.push_back({caller.address, caller.*kind.ofCaller});
  }
  std::ranges::stable_sort(callers, std::greater{}, &Caller::count);
  callers.resize(std::min(callers.size(), kMaxCallers));
  return callers;
}

// A port is refused only until its network goes, so the first dropped flow is after the last refusal.
Moment lastFailureOf(const StopMilestones& stop, const PortTraffic& port, HarmCode code) {
  const Moment last = port.activity.lastArrivalAt;
  return code == HarmCode::ConnectionsRefused && port.dropped > 0 ? earliest(last, stop.unreachable) : last;
}

Harm countedHarm(const StopMilestones& stop, const Traffic& traffic, const PortTraffic& port,
                 const CountedHarm& kind) {
  Facts facts{.reason = kind.reason, .ports = std::vector{port.number}, .count = port.*kind.ofPort};
  if (kind.ofPort == &PortTraffic::refused || kind.ofPort == &PortTraffic::dropped)
    facts.durationMs = toMillis(
        std::max(lastFailureOf(stop, port, kind.code).value_or(stop.start), stop.start) - stop.start);
  if (kind.code == HarmCode::ConnectionsRefused && port.dropped == 0 && !stop.clients.watched &&
      mayLackClients(stop))
    facts.reason = Reason::StillArriving;
  Harm harm = harmOf(kind.code, kind.basis, std::move(facts));
  const ContainerMilestones* container =
      stop.containers.size() == 1 ? stop.containers.data() : stop.container(port.closedBy);
  if (container != nullptr) harm.container = container->name;
  harm.port = port.number;
  if (auto callers = callersOf(traffic, port, kind); !callers.empty()) harm.callers = std::move(callers);
  if (&traffic == &stop.monitors) {
    harm.severity = Severity::Info;
    harm.remedy = Remedy{RemedyKind::NoneMonitor};
  } else if (kind.code != HarmCode::RequestsCut) {
    harm.remedy = remedyForLateClients(stop, port, kind.ifSleepIsEnough);
  }
  return harm;
}

}  // namespace

std::vector<Harm> connectionHarms(const StopMilestones& stop) {
  std::vector<Harm> harms;
  for (const Traffic* traffic : {&stop.clients, &stop.monitors}) {
    for (const CountedHarm& kind : kCountedHarms) {
      for (const PortTraffic& port : traffic->ports) {
        if (port.*kind.ofPort == 0 || port.protocol != kind.protocol) continue;
        if (kind.code != HarmCode::RequestsCut || !traitsOf(stop, port).silenceIsNormal)
          harms.push_back(countedHarm(stop, *traffic, port, kind));
      }
    }
  }
  return harms;
}

}  // namespace ebb::diagnosis
