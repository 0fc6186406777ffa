#include "diagnosis/pod/traffic.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/clients.h"
#include "ebb/bpf/limits.h"

namespace ebb::diagnosis {
namespace {

// This covers kube-proxy and ingress-nginx. It is recommended if the pod was gone too soon to measure
// anything.
constexpr int64_t kUsualSleepSeconds = 5;
// Probes alone can open three connections a second.
constexpr int64_t kBusyPerMinute = 300;

int64_t presentSleep(const StopMilestones& stop) {
  int64_t longest = 0;
  for (const ContainerMilestones& container : stop.containers)
    longest = std::max(longest, container.hook.sleepSeconds);
  return longest;
}

}  // namespace

const Traffic* watchedTraffic(const StopMilestones& stop) {
  return stop.containers.empty() || stop.first->pod.hostNetwork ? nullptr : stop.traffic;
}

std::vector<Gap> connectionGaps(const StopMilestones& stop) {
  if (stop.containers.empty()) return {};
  const Traffic* traffic = watchedTraffic(stop);
  if (traffic == nullptr) return {stop.first->pod.hostNetwork ? Gap::HostNetwork : Gap::NotCounted};
  std::vector<Gap> gaps;
  if (std::ranges::any_of(stop.last->pod.ports, &ContainerPort::udp)) gaps.push_back(Gap::UdpPort);
  if (!traffic->seesRefusals) gaps.push_back(Gap::NoRefusals);
  if (traffic->since > stop.start + kWatchLag) gaps.push_back(Gap::CountedLate);
  if (traffic->ports.size() >= EBB_PORTS) gaps.push_back(Gap::TooManyPorts);
  if (stillArriving(stop, *traffic)) gaps.push_back(Gap::ClientsStillCame);
  return gaps;
}

std::optional<TrafficSummary> summarizeTraffic(const StopMilestones& stop) {
  const Traffic* traffic = watchedTraffic(stop);
  if (traffic == nullptr) return stop.containers.empty() ? std::nullopt : std::optional(TrafficSummary());
  TrafficSummary summary{.connections = traffic->arrivals};
  describeClients(stop, *traffic, summary);
  if (!traffic->lastArrivalAt && closedTooSoon(stop, *traffic) == nullptr) return summary;
  const Duration last = std::max(traffic->lastArrivalAt.value_or(stop.start), stop.start) - stop.start;
  if (traffic->lastArrivalAt) summary.lastConnectionMs = toMillis(last);
  summary.atLeast =
      !traffic->lastArrivalAt || stillArriving(stop, *traffic) || !traffic->seesRefusals || !stop.complete;
  // One second is added for a balancer that is slower next time.
  const int64_t needed = std::chrono::ceil<std::chrono::seconds>(last).count() + 1;
  summary.sleepSeconds = summary.atLeast && last < kFastestBalancer ? kUsualSleepSeconds : needed;
  if (const int64_t present = presentSleep(stop);
      !summary.atLeast && present >= std::max<int64_t>(3 * needed, 10))
    summary.advice = sentenceOf({.reason = Reason::SleepTooLong, .limit = needed, .seconds = present});
  return summary;
}

Moment lastAnswerOf(const StopMilestones& stop) {
  const Traffic* traffic = watchedTraffic(stop);
  if (traffic == nullptr) return std::nullopt;
  Moment last = traffic->lastAnswerWithinAt;
  for (const PortTraffic& port : traffic->ports) last = std::max(last, port.lastAnswerAt);
  return last;
}

int64_t sleepToAdd(const StopMilestones& stop) {
  const auto measured = summarizeTraffic(stop).value_or(TrafficSummary()).sleepSeconds;
  return std::max(measured.value_or(kUsualSleepSeconds), presentSleep(stop) + 1);
}

bool stillArriving(const StopMilestones& stop, const Traffic& traffic) {
  return traffic.lastArrivalAt && stop.unreachable && *stop.unreachable - *traffic.lastArrivalAt < 500ms;
}

const PortTraffic* closedTooSoon(const StopMilestones& stop, const Traffic& traffic) {
  if (traffic.acceptedPerMinute < kBusyPerMinute || stop.unannounced()) return nullptr;
  const auto port = std::ranges::find_if(traffic.ports, [&](const PortTraffic& each) {
    return each.closedAt && *each.closedAt - stop.start < kFastestBalancer;
  });
  return port == traffic.ports.end() ? nullptr : &*port;
}

}  // namespace ebb::diagnosis
