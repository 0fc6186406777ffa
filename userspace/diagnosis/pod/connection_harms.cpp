// Finds the connections that a stop broke.
#include <algorithm>

#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/traffic.h"

namespace ebb::diagnosis {
namespace {

const ContainerMilestones* containerWith(const StopMilestones& stop, const std::string& id) {
  const auto found = std::ranges::find(stop.containers, id, &ContainerMilestones::id);
  return found == stop.containers.end() ? nullptr : &*found;
}

Harm atListener(const StopMilestones& stop, const PortTraffic& port, Harm harm) {
  const ContainerMilestones* container = containerWith(stop, port.closedBy);
  if (container == nullptr && stop.containers.size() == 1) container = &stop.containers.front();
  if (container != nullptr) harm.container = container->name;
  harm.port = port.number;
  return harm;
}

struct CountedHarm {
  HarmCode code;
  Basis basis;
  uint32_t PortTraffic::*ofPort;
  uint32_t CallerTraffic::*ofCaller;
};

constexpr auto kCountedHarms = std::to_array<CountedHarm>({
    {HarmCode::ConnectionsRefused, Basis::Observed, &PortTraffic::refused, &CallerTraffic::refused},
    {HarmCode::ConnectionsReset, Basis::Observed, &PortTraffic::reset, &CallerTraffic::reset},
    {HarmCode::RequestsCut, Basis::Inferred, &PortTraffic::cut, &CallerTraffic::cut},
});

Duration sinceStart(const StopMilestones& stop, Moment moment) {
  return std::max(moment.value_or(stop.start) - stop.start, Duration::zero());
}

std::optional<Harm> countedHarm(const StopMilestones& stop, const Traffic& traffic, const PortTraffic& port,
                                const CountedHarm& kind) {
  if (port.*kind.ofPort == 0) return std::nullopt;
  Facts facts{.ports = std::vector{port.number}, .count = port.*kind.ofPort};
  if (kind.code == HarmCode::ConnectionsRefused) {
    facts.durationMs = toMillis(sinceStart(stop, earliest(port.lastRequestAt, traffic.lastArrivalAt)));
    if (stillArriving(stop, traffic)) facts.reason = Reason::StillArriving;
  }
  Harm harm = atListener(stop, port, harmOf(kind.code, kind.basis, std::move(facts)));
  std::vector<Caller> callers;
  for (const CallerTraffic& caller : traffic.callers) {
    if (caller.port == port.number && caller.*kind.ofCaller > 0)
      callers.push_back({caller.address, caller.*kind.ofCaller});
  }
  std::ranges::stable_sort(callers, std::greater{}, &Caller::count);
  if (!callers.empty()) harm.callers = std::move(callers);
  return harm;
}

// A server that exits at once is gone before most late clients come.
std::optional<Harm> estimatedRefusals(const StopMilestones& stop, const Traffic& traffic) {
  const PortTraffic* port = closedTooSoon(stop, traffic);
  if (port == nullptr || std::ranges::any_of(traffic.ports, &PortTraffic::refused)) return std::nullopt;
  const Duration closed = sinceStart(stop, port->closedAt);
  const int64_t expected =
      std::min<int64_t>(traffic.acceptedPerMinute, INT32_MAX) * toMillis(kFastestBalancer - closed) / 60'000;
  if (expected == 0) return std::nullopt;
  return atListener(stop, *port,
                    harmOf(HarmCode::ConnectionsRefused, Basis::Inferred,
                           {.reason = Reason::ClosedTooSoon,
                            .ports = std::vector{port->number},
                            .count = expected,
                            .limit = traffic.acceptedPerMinute / 60,
                            .durationMs = toMillis(closed)}));
}

// A reset does not show which container got it, so it counts only if exactly one other was still running.
std::optional<Harm> sidecarStoppedFirst(const StopMilestones& stop, const PortTraffic& port) {
  const ContainerMilestones* called = containerWith(stop, port.closedBy);
  const int64_t count = int64_t{port.refusedWithin} + port.resetWithin;
  if (called == nullptr || count == 0) return std::nullopt;
  std::vector<const ContainerMilestones*> callers;
  for (const ContainerMilestones& other : stop.containers) {
    const bool fits = port.caller.empty() ? other.ended().value_or(BootTime::max()) > port.closedAt
                                          : other.id == port.caller;
    if (fits && &other != called) callers.push_back(&other);
  }
  // A native sidecar is meant to outlive the container that it calls.
  if (callers.size() != 1 || (callers.front()->sidecar && !called->sidecar)) return std::nullopt;
  return atListener(
      stop, port,
      harmOf(HarmCode::SidecarStoppedFirst, port.caller.empty() ? Basis::Inferred : Basis::Observed,
             {.ports = std::vector{port.number},
              .count = count,
              .names = {{"called", called->name}, {"caller", callers.front()->name}}}));
}

}  // namespace

std::vector<Harm> connectionHarms(const StopMilestones& stop) {
  const Traffic* traffic = watchedTraffic(stop);
  if (traffic == nullptr) return {};
  std::vector<Harm> harms;
  const auto add = [&](std::optional<Harm> harm) {
    if (!harm) return;
    if (harm->remedy->kind == RemedyKind::AddSleep) harm->remedy->seconds = sleepToAdd(stop);
    harms.push_back(std::move(*harm));
  };
  add(estimatedRefusals(stop, *traffic));
  for (const CountedHarm& kind : kCountedHarms) {
    for (const PortTraffic& port : traffic->ports) add(countedHarm(stop, *traffic, port, kind));
  }
  for (const PortTraffic& port : traffic->ports) add(sidecarStoppedFirst(stop, port));
  return harms;
}

}  // namespace ebb::diagnosis
