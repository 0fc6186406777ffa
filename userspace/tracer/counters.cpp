#include "tracer/counters.h"

#include <algorithm>

#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

// The node gives up on a neighbour after three seconds, and only then drops the packets that waited for it.
constexpr Duration kShortestPause = 4s;
constexpr Duration kLongestPause = 35s;
// This is enough to see the second try of a monitor that calls every ten seconds.
constexpr Duration kPauseAfterOne = 12s;

Activity activityOf(const ebb_activity& counted) {
  return {counted.arrivals,
          momentOf(counted.first_arrival_ns),
          momentOf(counted.last_arrival_ns),
          toMillis(Duration(counted.shortest_gap_ns)),
          toMillis(Duration(counted.longest_gap_ns)),
          momentOf(counted.last_request_ns),
          momentOf(counted.last_answer_ns),
          momentOf(counted.last_failure_ns)};
}

PortTraffic portOf(const ebb_port& port, const ebb_traffic& pod, const ContainerOf& containerOf) {
  const auto sinceClose = [&](uint64_t total, uint32_t before) {
    return port.closed_ns == 0 ? 0 : static_cast<uint32_t>(total - before);
  };
  return {.number = port.protocol == EBB_UNIX ? 0 : port.number,
          .protocol = static_cast<Protocol>(port.protocol),
          .closedAt = momentOf(port.closed_ns),
          .closedBy = containerOf(port.closed_by),
          .caller = containerOf(port.caller),
          .refused = port.refused,
          .reset = port.reset,
          .cut = port.cut,
          .crossed = port.crossed,
          .unclear = port.unclear,
          .recent = port.recent,
          .refusedWithin = port.refused_within,
          .resetWithin = port.reset_within,
          .cutWithin = port.cut_within,
          .lastFailureWithinAt = momentOf(port.last_failure_within_ns),
          .arrivalsSinceClose = sinceClose(pod.arrivals, port.arrivals_before),
          .probesSinceClose = sinceClose(pod.probes, port.probes_before),
          .loopback = port.closed_ns != 0 && port.external == 0,
          .servedWithin = port.served_within != 0,
          .activity = activityOf(port.activity)};
}

// `counts` is that of a port or a caller.
void addDropped(auto& counts, BootTime at) {
  Activity& activity = counts.activity;
  if (activity.lastArrivalAt) {
    const int64_t gap = std::max<int64_t>(toMillis(at - *activity.lastArrivalAt), 0);
    activity.shortestGapMs = activity.arrivals == 1 ? gap : std::min(activity.shortestGapMs, gap);
    activity.longestGapMs = std::max(activity.longestGapMs, gap);
  } else {
    activity.firstArrivalAt = at;
  }
  activity.lastArrivalAt = std::max(activity.lastArrivalAt, {at});
  activity.lastFailureAt = std::max(activity.lastFailureAt, {at});
  ++activity.arrivals;
  ++counts.dropped;
}

void addDropped(Traffic& traffic, const ebb_flow& flow, BootTime at) {
  const CallerTraffic fresh{.address = addressText(flow.client.words),
                            .port = flow.server_port,
                            .protocol = static_cast<Protocol>(flow.protocol)};
  const auto port =
      std::ranges::find_if(traffic.ports, [&](const PortTraffic& each) { return fresh.calls(each); });
  if (port == traffic.ports.end()) return;
  addDropped(*port, at);
  const auto caller = std::ranges::find_if(traffic.callers, [&](const CallerTraffic& each) {
    return each.calls(*port) && each.address == fresh.address;
  });
  if (caller != traffic.callers.end()) {
    addDropped(*caller, at);
  } else if (traffic.callers.size() < size_t{2} * EBB_MAX_CALLERS) {
    addDropped(traffic.callers.emplace_back(fresh), at);
  }
}

void noteIfFailing(Activity& activity, BootTime now) {
  const Duration pause = activity.arrivals == 1
                             ? kPauseAfterOne
                             : std::clamp(3 * activity.period().value_or(0s), kShortestPause, kLongestPause);
  activity.failing = activity.lastFailureAt && now - *activity.lastFailureAt < pause;
}

}  // namespace

Traffic translate(Counters counters, const ContainerOf& containerOf, BootTime now) {
  const ebb_traffic& pod = counters.traffic;
  Traffic traffic{.since = bootTime(pod.since_ns),
                  .seesRefusals = true,
                  .lostPorts = pod.lost_ports != 0,
                  .lostFlows = pod.lost_flows != 0,
                  .kubeletRefusedAt = momentOf(counters.network.kubelet_refused_ns),
                  .kubeletRefusedPort = counters.network.kubelet_refused_port,
                  .lastAnswerWithinAt = momentOf(pod.last_answer_within_ns)};
  if (const ebb_hook_calls& calls = pod.hook_calls; calls.count > 1)
    traffic.hookCalls = {calls.pid, calls.count, addressText(calls.address.words),
                         static_cast<uint32_t>(calls.port)};
  for (const ebb_port& port : pod.ports) {
    if (port.number != 0) traffic.ports.push_back(portOf(port, pod, containerOf));
  }
  std::ranges::sort(counters.morePorts, {}, [](const auto& entry) { return entry.first.number; });
  for (const auto& [key, port] : counters.morePorts) traffic.ports.push_back(portOf(port, pod, containerOf));
  for (const auto& [key, caller] : counters.callers) {
    traffic.callers.push_back({addressText(key.address.words), static_cast<uint32_t>(key.port),
                               caller.refused, caller.reset, caller.cut, caller.crossed, caller.unclear,
                               caller.recent, 0, Protocol::Tcp, activityOf(caller.activity)});
  }
  std::ranges::sort(counters.dropped, {}, [](const auto& entry) { return entry.second.time_ns; });
  for (const auto& [flow, note] : counters.dropped) addDropped(traffic, flow, bootTime(note.time_ns));
  std::ranges::sort(traffic.callers, {},
                    [](const CallerTraffic& each) { return std::tie(each.port, each.address); });

  for (CallerTraffic& caller : traffic.callers) noteIfFailing(caller.activity, now);
  for (PortTraffic& port : traffic.ports) {
    noteIfFailing(port.activity, now);
    port.activity.failing |= std::ranges::any_of(traffic.callers, [&](const CallerTraffic& caller) {
      return caller.calls(port) && caller.activity.failing;
    });
  }
  return traffic;
}

}  // namespace ebb::tracer
