#include "diagnosis/pod/clients.h"

#include <algorithm>

#include "diagnosis/limits.h"
#include "diagnosis/pod/monitors.h"

namespace ebb::diagnosis {
namespace {

// A client that was active this long before the deletion still counts.
constexpr Duration kJustBefore = 30s;
constexpr int64_t kFastestScrapeSeconds = 5;

bool mayBeOnlyForProbes(const Pod& pod, uint32_t number) {
  const bool isDeclared = std::ranges::count(pod.ports, number, &ContainerPort::number) > 0;
  return isScrapedPort(pod, number) ||
         (!isDeclared && std::ranges::count(pod.probes, number, &Probe::port) > 0);
}

// Returns the most connections that probes, a hook and scrapes can have opened. A probe's command may open
// one too, and the kubelet runs a probe out of turn when the pod's status changes.
int64_t mostWithoutClients(const StopMilestones& stop, int64_t millis) {
  const Pod& pod = stop.last->pod;
  const auto runs = [&](int64_t periodSeconds) {
    return 2 + (periodSeconds > 0 ? millis / 1000 / periodSeconds : 0);
  };
  const int64_t scrapedPorts =
      std::ssize(stop.monitors.ports) + (pod.annotations.find(kScrapePortAnnotation) ? 1 : 0);
  int64_t most = 1 + scrapedPorts * runs(kFastestScrapeSeconds);
  for (const Probe& probe : pod.probes) most += runs(probe.periodSeconds);
  for (const CallerTraffic& monitor : stop.monitors.callers) {
    if (const auto period = monitor.activity.period())
      most += runs(std::max<int64_t>(toMillis(*period) / 2000, 1));
  }
  return most;
}

// Short connections that ended before the deletion show only in the count of the whole pod. That proves
// nothing if its containers also call each other. No socket says when a datagram came, so only that count
// shows those.
bool wasBusy(const StopMilestones& stop) {
  const auto& [connections, datagrams, millis] = stop.clients.earlier;
  const bool servesUdp = std::ranges::count(stop.clients.ports, Protocol::Udp, &PortTraffic::protocol) > 0;
  return (connections > mostWithoutClients(stop, millis) && stop.clients.lastAnswerWithinAt < stop.start) ||
         (servesUdp && datagrams > millis / 1000);
}

}  // namespace

bool wasServed(const StopMilestones& stop, const PortTraffic& port) {
  return port.isExternal() &&
         std::max(port.activity.lastUseAt(), port.activity.lastAnswerAt) >= stop.start - kJustBefore;
}

void describeClients(const StopMilestones& stop, TrafficSummary& summary) {
  const Pod& pod = stop.last->pod;
  std::set<uint32_t> ports;
  Moment lastRequest;
  summary.served = wasBusy(stop);
  for (const PortTraffic& port : stop.clients.ports) {
    if (!port.isExternal()) continue;
    ports.insert(port.number);
    lastRequest = std::max(lastRequest, port.activity.lastUseAt());
    if (wasServed(stop, port)) summary.served = true;
  }
  for (const ContainerPort& port : pod.ports) {
    if (port.udp && !isMonitoringPort(pod, port.number)) ports.insert(port.number);
  }
  for (const uint32_t port : ports) {
    auto& list = mayBeOnlyForProbes(pod, port) ? summary.probePorts : summary.clientPorts;
    if (list.size() < kMaxPerRecord) list.push_back(port);
  }
  if (lastRequest && *lastRequest >= stop.start) summary.lastRequestMs = toMillis(*lastRequest - stop.start);
}

}  // namespace ebb::diagnosis
