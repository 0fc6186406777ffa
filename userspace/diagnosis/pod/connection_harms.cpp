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
  return harm;
}

// Adds up one counter of all ports. The harm names the container of the first.
std::optional<Harm> countedHarm(const StopMilestones& stop, const Traffic& traffic, HarmCode code,
                                Basis basis, uint32_t PortTraffic::*counter, Facts facts = {}) {
  const auto first = std::ranges::find_if(traffic.ports, counter);
  if (first == traffic.ports.end()) return std::nullopt;
  facts.ports.emplace();
  for (const PortTraffic& port : traffic.ports) {
    facts.count = facts.count.value_or(0) + port.*counter;
    if (port.*counter > 0) facts.ports->push_back(port.number);
  }
  return atListener(stop, *first, harmOf(code, basis, std::move(facts)));
}

Duration sinceStart(const StopMilestones& stop, Moment moment) {
  return std::max(moment.value_or(stop.start) - stop.start, Duration::zero());
}

// A server that exits at once is gone before most late clients come.
std::optional<Harm> estimatedRefusals(const StopMilestones& stop, const Traffic& traffic) {
  const PortTraffic* port = closedTooSoon(stop, traffic);
  if (port == nullptr) return std::nullopt;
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

std::optional<Harm> refusals(const StopMilestones& stop, const Traffic& traffic) {
  Facts facts{.durationMs = toMillis(sinceStart(stop, traffic.lastArrivalAt))};
  if (stillArriving(stop, traffic)) facts.reason = Reason::StillArriving;
  auto harm =
      countedHarm(stop, traffic, HarmCode::ConnectionsRefused, Basis::Observed, &PortTraffic::refused, facts);
  return harm ? harm : estimatedRefusals(stop, traffic);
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
  add(refusals(stop, *traffic));
  add(countedHarm(stop, *traffic, HarmCode::ConnectionsReset, Basis::Observed, &PortTraffic::reset));
  add(countedHarm(stop, *traffic, HarmCode::RequestsCut, Basis::Inferred, &PortTraffic::cut));
  for (const PortTraffic& port : traffic->ports) add(sidecarStoppedFirst(stop, port));
  return harms;
}

}  // namespace ebb::diagnosis
