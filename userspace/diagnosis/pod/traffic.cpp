#include "diagnosis/pod/traffic.h"

#include <algorithm>

#include "diagnosis/pod/clients.h"
#include "diagnosis/pod/harms.h"
#include "diagnosis/pod/known_programs.h"
#include "diagnosis/pod/monitors.h"
#include "diagnosis/pod/sleep.h"

namespace ebb::diagnosis {
namespace {

bool lacksUdpSocket(const StopMilestones& stop) {
  return std::ranges::any_of(stop.last->pod.ports, [&](const ContainerPort& declared) {
    return declared.udp && std::ranges::none_of(stop.traffic->ports, [&](const PortTraffic& port) {
             return port.protocol == Protocol::Udp && port.number == declared.number;
           });
  });
}

// Only its signal shows a restart, and the sleep before that breaks nothing.
bool wasCountedLate(const StopMilestones& stop) {
  const int64_t slept = stop.trigger == Trigger::Restart ? stop.containers.front().hook.sleepSeconds : 0;
  return stop.traffic->since > stop.start + std::chrono::seconds(slept) + kWatchLag;
}

bool hasUnclearRequests(const StopMilestones& stop) {
  return std::ranges::any_of(stop.clients.ports, [&](const PortTraffic& port) {
    const ProtocolTraits traits = traitsOf(stop, port);
    return port.unclear > 0 || (traits.silenceIsNormal && port.cut > 0) ||
           (traits.workSpansAnswers && port.recent > 0);
  });
}

}  // namespace

std::vector<Gap> connectionGaps(const StopMilestones& stop) {
  if (stop.containers.empty()) return {};
  if (stop.traffic == nullptr) return {Gap::NotCounted};
  std::vector<Gap> gaps;
  for (const auto& [applies, gap] : {std::pair(lacksUdpSocket(stop), Gap::UdpPort),
                                     {!stop.traffic->seesRefusals, Gap::NoRefusals},
                                     {wasCountedLate(stop), Gap::CountedLate},
                                     {stop.traffic->lostPorts, Gap::TooManyPorts},
                                     {mayLackClients(stop), Gap::ClientsStillCame},
                                     {hasUnclearRequests(stop), Gap::UnclearRequests},
                                     {hasUnclearCalls(stop), Gap::UnclearCalls}}) {
    if (applies) gaps.push_back(gap);
  }
  return gaps;
}

std::optional<TrafficSummary> summarizeTraffic(const StopMilestones& stop) {
  if (stop.traffic == nullptr)
    return stop.containers.empty() ? std::nullopt : std::optional(TrafficSummary());
  TrafficSummary summary;
  uint64_t arrivals = 0;
  Moment lastArrival;
  for (const PortTraffic& port : stop.clients.ports) {
    arrivals += port.activity.arrivals;
    lastArrival = std::max(lastArrival, port.activity.lastArrivalAt);
  }
  summary.connections = std::min<uint64_t>(arrivals, INT64_MAX);
  if (lastArrival) summary.lastConnectionMs = toMillis(std::max(*lastArrival, stop.start) - stop.start);
  describeClients(stop, summary);
  describeSleep(stop, summary);
  if (stop.complete && stop.traffic->watched &&
      (stop.clients.failing() || hasDoubtfulMonitor(stop.monitors, stop.last->pod, stop.start)))
    summary.awaitsClients = true;
  return summary;
}

Moment lastAnswerOf(const StopMilestones& stop) {
  Moment last = stop.clients.lastAnswerWithinAt;
  for (const PortTraffic& port : stop.clients.ports) last = std::max(last, port.activity.lastAnswerAt);
  return last;
}

}  // namespace ebb::diagnosis
