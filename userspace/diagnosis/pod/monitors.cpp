#include "diagnosis/pod/monitors.h"

#include <algorithm>

#include "diagnosis/pod/ignore_list.h"

namespace ebb::diagnosis {
namespace {

constexpr auto kMonitoringWords = std::to_array<std::string_view>(
    {"metric", "metrics", "prom", "prometheus", "telemetry", "exporter", "monitoring", "pprof", "health",
     "healthz", "healthcheck", "probe", "probes", "liveness", "readiness"});

// No monitor calls more than once a second. Few call more often than every five.
constexpr Duration kFastestBeat = 850ms;
constexpr Duration kUsualBeat = 4500ms;
constexpr uint64_t kBeatsNeeded = 3;
// A pair of Prometheus servers and a spare one may scrape a port.
constexpr int64_t kMostScrapers = 3;

constexpr auto kCounters = std::to_array<std::pair<uint32_t PortTraffic::*, uint32_t CallerTraffic::*>>({
    {&PortTraffic::refused, &CallerTraffic::refused},
    {&PortTraffic::reset, &CallerTraffic::reset},
    {&PortTraffic::cut, &CallerTraffic::cut},
    {&PortTraffic::crossed, &CallerTraffic::crossed},
    {&PortTraffic::unclear, &CallerTraffic::unclear},
    {&PortTraffic::recent, &CallerTraffic::recent},
    {&PortTraffic::dropped, &CallerTraffic::dropped},
});

// A monitor that follows the endpoints, as a client does, shows only by its clockwork.
bool keepsExactBeat(const Activity& activity) {
  return activity.arrivals >= kBeatsNeeded && activity.period() >= kUsualBeat &&
         activity.longestGapMs - activity.shortestGapMs <= activity.shortestGapMs / 4;
}

// A time-out stretches the beat. Clients end when their balancer learns of the deletion, and this one goes
// on.
bool keepsCalling(const Activity& activity) {
  const Duration period = activity.period().value_or(0s);
  return activity.failing && activity.arrivals >= kBeatsNeeded && period >= kFastestBeat &&
         activity.longestGapMs <= 4 * toMillis(period);
}

bool mayBeScrape(const CallerTraffic& caller) {
  return caller.activity.arrivals > 0 && caller.activity.period().value_or(kUsualBeat) >= kUsualBeat;
}

void addActivity(Activity& total, const Activity& more) {
  total.arrivals += more.arrivals;
  for (const auto moment : {&Activity::lastArrivalAt, &Activity::lastRequestAt, &Activity::lastAnswerAt,
                            &Activity::lastFailureAt})
    total.*moment = std::max(total.*moment, more.*moment);
  total.failing |= more.failing;
}

class Division {
 public:
  Division(const Traffic& traffic, const Pod& pod)
      : traffic_(traffic), pod_(pod), ignored_(pod), clients_(traffic) {
    clients_.ports.clear();
    clients_.callers.clear();
  }

  std::pair<Traffic, Traffic> run() && {
    for (const PortTraffic& port : traffic_.ports) divide(port);
    return {std::move(clients_), std::move(monitors_)};
  }

 private:
  void divide(const PortTraffic& port) {
    std::vector<CallerTraffic> callers;
    std::ranges::copy_if(traffic_.callers, std::back_inserter(callers),
                         [&](const CallerTraffic& caller) { return caller.calls(port); });
    if (isMonitoringPort(pod_, port.number)) {
      monitors_.ports.push_back(port);
      monitors_.callers.insert(monitors_.callers.end(), callers.begin(), callers.end());
      return;
    }
    const bool scraped =
        isScrapedPort(pod_, port.number) && std::ranges::count_if(callers, mayBeScrape) <= kMostScrapers;
    PortTraffic ofClients = port;
    PortTraffic ofMonitors{.number = port.number,
                           .protocol = port.protocol,
                           .closedAt = port.closedAt,
                           .closedBy = port.closedBy};
    Activity knownClients;
    bool anyMonitor = false;
    for (const CallerTraffic& caller : callers) {
      const bool monitors = !ignored_.entryForCaller(caller.address).empty() ||
                            keepsExactBeat(caller.activity) || keepsCalling(caller.activity) ||
                            (scraped && mayBeScrape(caller));
      (monitors ? monitors_ : clients_).callers.push_back(caller);
      addActivity(monitors ? ofMonitors.activity : knownClients, caller.activity);
      if (!monitors) continue;
      anyMonitor = true;
      for (const auto& [ofPort, ofCaller] : kCounters) {
        const uint32_t moved = std::min(ofClients.*ofPort, caller.*ofCaller);
        ofClients.*ofPort -= moved;
        ofMonitors.*ofPort += moved;
      }
    }
    // The callers that were too many to list are clients, and only the port has their times.
    const bool allListed = knownClients.arrivals + ofMonitors.activity.arrivals >= port.activity.arrivals;
    if (anyMonitor && allListed) ofClients.activity = knownClients;
    if (anyMonitor && !allListed) ofClients.activity.arrivals -= ofMonitors.activity.arrivals;
    if (anyMonitor) monitors_.ports.push_back(std::move(ofMonitors));
    clients_.ports.push_back(std::move(ofClients));
  }

  const Traffic& traffic_;
  const Pod& pod_;
  IgnoreList ignored_;
  Traffic clients_;
  Traffic monitors_;
};

}  // namespace

bool isMonitoringPortName(std::string_view name) {
  const auto words = split(name, "-");
  return std::ranges::find_first_of(words, kMonitoringWords) != words.end();
}

bool isMonitoringPort(const Pod& pod, uint32_t number) {
  const auto declared = std::ranges::find(pod.ports, number, &ContainerPort::number);
  return (declared != pod.ports.end() && isMonitoringPortName(declared->name)) ||
         !IgnoreList(pod).entryForPort(number).empty();
}

bool isScrapedPort(const Pod& pod, uint32_t number) {
  return parseInteger<uint32_t>(pod.annotations[kScrapePortAnnotation]) == number;
}

std::pair<Traffic, Traffic> setMonitorsAside(const Traffic& traffic, const Pod& pod) {
  return Division(traffic, pod).run();
}

bool hasDoubtfulMonitor(const Traffic& monitors, const Pod& pod, BootTime deletedAt) {
  const IgnoreList ignored(pod);
  return std::ranges::any_of(monitors.callers, [&](const CallerTraffic& caller) {
    return keepsCalling(caller.activity) && !keepsExactBeat(caller.activity) &&
           caller.activity.lastArrivalAt < deletedAt + kLateClientsQuiet &&
           !isMonitoringPort(pod, caller.port) && ignored.entryForCaller(caller.address).empty();
  });
}

}  // namespace ebb::diagnosis
