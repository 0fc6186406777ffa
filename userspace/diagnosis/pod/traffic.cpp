#include "diagnosis/pod/traffic.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "ebb/bpf/limits.h"

namespace ebb::diagnosis {
namespace {

// This covers kube-proxy and ingress-nginx. It is recommended if the pod was gone too soon to measure
// anything.
constexpr int64_t kUsualSleepSeconds = 5;
// Probes alone can open three connections a second.
constexpr int64_t kBusyPerMinute = 300;

int64_t presentSleep(const PodMilestones& milestones) {
  int64_t longest = 0;
  for (const ContainerMilestones& container : milestones.containers)
    longest = std::max(longest, container.hook.sleepSeconds);
  return longest;
}

}  // namespace

const Traffic* watchedTraffic(const PodMilestones& milestones) {
  return milestones.containers.empty() || milestones.first->pod.hostNetwork ? nullptr : milestones.traffic;
}

std::vector<Gap> connectionGaps(const PodMilestones& milestones) {
  if (milestones.containers.empty()) return {};
  const Traffic* traffic = watchedTraffic(milestones);
  if (traffic == nullptr) return {milestones.first->pod.hostNetwork ? Gap::HostNetwork : Gap::NotCounted};
  std::vector<Gap> gaps;
  if (!traffic->seesRefusals) gaps.push_back(Gap::NoRefusals);
  if (traffic->since > milestones.start + kWatchLag) gaps.push_back(Gap::CountedLate);
  if (traffic->ports.size() >= EBB_PORTS) gaps.push_back(Gap::TooManyPorts);
  if (stillArriving(milestones, *traffic)) gaps.push_back(Gap::ClientsStillCame);
  return gaps;
}

std::optional<TrafficSummary> summarizeTraffic(const PodMilestones& milestones) {
  const Traffic* traffic = watchedTraffic(milestones);
  if (traffic == nullptr)
    return milestones.containers.empty() ? std::nullopt : std::optional(TrafficSummary());
  TrafficSummary summary{.connections = traffic->arrivals};
  if (!traffic->lastArrivalAt && closedTooSoon(milestones, *traffic) == nullptr) return summary;
  const Duration last =
      std::max(traffic->lastArrivalAt.value_or(milestones.start), milestones.start) - milestones.start;
  if (traffic->lastArrivalAt) summary.lastConnectionMs = toMillis(last);
  summary.atLeast = !traffic->lastArrivalAt || stillArriving(milestones, *traffic) ||
                    !traffic->seesRefusals || !milestones.complete;
  // One second is added for a balancer that is slower next time.
  const int64_t needed = std::chrono::ceil<std::chrono::seconds>(last).count() + 1;
  summary.sleepSeconds = summary.atLeast && last < kFastestBalancer ? kUsualSleepSeconds : needed;
  if (const int64_t present = presentSleep(milestones);
      !summary.atLeast && present >= std::max<int64_t>(3 * needed, 10))
    summary.advice = sentenceOf({.reason = Reason::SleepTooLong, .limit = needed, .seconds = present});
  return summary;
}

int64_t sleepToAdd(const PodMilestones& milestones) {
  const auto measured = summarizeTraffic(milestones).value_or(TrafficSummary()).sleepSeconds;
  return std::max(measured.value_or(kUsualSleepSeconds), presentSleep(milestones) + 1);
}

bool stillArriving(const PodMilestones& milestones, const Traffic& traffic) {
  const Moment gone = earliest(milestones.networkDown, milestones.removed);
  return traffic.lastArrivalAt && gone && *gone - *traffic.lastArrivalAt < 500ms;
}

const PortTraffic* closedTooSoon(const PodMilestones& milestones, const Traffic& traffic) {
  if (traffic.acceptedPerMinute < kBusyPerMinute || milestones.unannounced()) return nullptr;
  const auto port = std::ranges::find_if(traffic.ports, [&](const PortTraffic& each) {
    return each.closedAt && *each.closedAt - milestones.start < kFastestBalancer;
  });
  return port == traffic.ports.end() ? nullptr : &*port;
}

}  // namespace ebb::diagnosis
