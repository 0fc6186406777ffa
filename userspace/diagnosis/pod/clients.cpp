#include "diagnosis/pod/clients.h"

#include <algorithm>

#include "diagnosis/pod/ignore_list.h"

namespace ebb::diagnosis {
namespace {

constexpr auto kMonitoringWords = std::to_array<std::string_view>(
    {"metric", "metrics", "prom", "prometheus", "telemetry", "exporter", "monitoring", "pprof", "health",
     "healthz", "healthcheck", "probe", "probes", "liveness", "readiness"});

// A client that was active this long before the deletion still counts.
constexpr Duration kJustBefore = 30s;
constexpr int64_t kFastestScrapeSeconds = 5;

enum class PortUse : uint8_t { Clients, ProbesOrClients, Monitoring };

PortUse useOf(const Pod& pod, const IgnoreList& ignored, uint32_t number) {
  const auto declared = std::ranges::find(pod.ports, number, &ContainerPort::number);
  const bool isDeclared = declared != pod.ports.end();
  if (!ignored.entryForPort(number).empty() || (isDeclared && isMonitoringPortName(declared->name)))
    return PortUse::Monitoring;
  const bool scraped = parseInteger<uint32_t>(pod.annotations[kScrapePortAnnotation]) == number;
  const bool probed = std::ranges::count(pod.probes, number, &Probe::port) > 0;
  return scraped || (probed && !isDeclared) ? PortUse::ProbesOrClients : PortUse::Clients;
}

// Returns the most connections that probes, a hook and scrapes can have opened. A probe's command may open
// one too, and the kubelet runs a probe out of turn when the pod's status changes.
int64_t mostWithoutClients(const Pod& pod, int64_t scrapedPorts, int64_t millis) {
  const auto runs = [&](int64_t periodSeconds) {
    return 2 + (periodSeconds > 0 ? millis / 1000 / periodSeconds : 0);
  };
  int64_t most = 1 + scrapedPorts * runs(kFastestScrapeSeconds);
  for (const Probe& probe : pod.probes) most += runs(probe.periodSeconds);
  return most;
}

}  // namespace

bool isMonitoringPortName(std::string_view name) {
  const auto words = split(name, "-");
  return std::ranges::find_first_of(words, kMonitoringWords) != words.end();
}

void describeClients(const StopMilestones& stop, const Traffic& traffic, TrafficSummary& summary) {
  const Pod& pod = stop.last->pod;
  const IgnoreList ignored(pod);
  Moment lastRequest;
  Moment lastAnswer;
  int64_t scrapedPorts = pod.annotations.find(kScrapePortAnnotation) ? 1 : 0;
  for (const PortTraffic& port : traffic.ports) {
    if (port.loopback) continue;
    const PortUse use = useOf(pod, ignored, port.number);
    if (use == PortUse::Monitoring) {
      ++scrapedPorts;
      continue;
    }
    (use == PortUse::Clients ? summary.clientPorts : summary.probePorts).push_back(port.number);
    lastRequest = std::max(lastRequest, port.lastRequestAt);
    lastAnswer = std::max(lastAnswer, port.lastAnswerAt);
  }
  for (const ContainerPort& port : pod.ports) {
    if (port.udp && useOf(pod, ignored, port.number) != PortUse::Monitoring &&
        std::ranges::count(summary.clientPorts, port.number) == 0)
      summary.clientPorts.push_back(port.number);
  }
  std::ranges::sort(summary.clientPorts);
  if (lastRequest >= stop.start) summary.lastRequestMs = toMillis(*lastRequest - stop.start);

  // Short connections that ended before the deletion show only in the count of the whole pod. That proves
  // nothing if its containers also call each other.
  const bool wasBusy = traffic.accepted > mostWithoutClients(pod, scrapedPorts, traffic.acceptedInMs) &&
                       traffic.lastAnswerWithinAt < stop.start;
  summary.served = wasBusy || std::max(lastRequest, lastAnswer) >= stop.start - kJustBefore;
}

}  // namespace ebb::diagnosis
