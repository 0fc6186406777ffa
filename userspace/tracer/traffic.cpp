#include "tracer/traffic.h"

#include <algorithm>

#include "base/files.h"
#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

// A shorter time gives no useful rate.
constexpr Duration kMinSampleTime = 1s;
constexpr Duration kSampleSpacing = 5s;

// The file has two lines that start with "Tcp:". The second has the numbers, of which PassiveOpens is the
// sixth.
std::optional<int64_t> passiveOpens(uint32_t pid) {
  const std::string text = readFile(fmt::format("/proc/{}/net/snmp", pid)).value_or("");
  const auto numbers =
      wordsAfter(std::string_view(text).substr(std::min(text.rfind("Tcp:"), text.size())), "Tcp:");
  return numbers.size() > 5 ? parseInteger<int64_t>(numbers[5]) : std::nullopt;
}

std::optional<BootTime> momentOf(uint64_t nanos) {
  return nanos == 0 ? std::nullopt : std::optional(bootTime(nanos));
}

}  // namespace

TrafficCounter::Accepted TrafficCounter::acceptedSince(const Samples& samples) const {
  const BootTime now = clock_.now();
  const auto& from =
      samples.earlier && now - samples.latest->at < kSampleSpacing ? samples.earlier : samples.latest;
  const auto total = from && now - from->at >= kMinSampleTime ? passiveOpens(samples.pid) : std::nullopt;
  return total ? Accepted{*total - from->total, toMillis(now - from->at)} : Accepted();
}

void TrafficCounter::sample(const std::map<std::string, uint32_t>& pids) {
  if (!programs_.tracesConnections()) return;
  std::unique_lock lock(mutex_);
  std::map<std::string, Samples> known = samples_;
  lock.unlock();
  std::map<std::string, Samples> current;
  for (const auto& [uid, pid] : pids) {
    Samples& samples = current[uid] = known[uid].pid == pid ? known[uid] : Samples{pid};
    const BootTime now = clock_.now();
    if (samples.latest && now - samples.latest->at < kSampleSpacing) continue;
    if (const auto total = passiveOpens(pid))
      samples.earlier = std::exchange(samples.latest, Sample{now, *total});
  }
  lock.lock();
  samples_ = std::move(current);
}

void TrafficCounter::watch(const std::string& podUid, BootTime notBefore) {
  const std::scoped_lock lock(mutex_);
  if (!programs_.tracesConnections() || !beforeDeletion_.try_emplace(podUid).second) return;
  const auto counted = programs_.connections();
  for (const auto& [netns, network] : programs_.networks()) {
    if (podUid != network.pod_uid) continue;
    const auto earlier =
        std::ranges::find_if(counted, [&](const auto& entry) { return podUid == entry.second.pod_uid; });
    ebb_traffic fresh{.since_ns = static_cast<uint64_t>(clock_.now().time_since_epoch().count())};
    podUid.copy(fresh.pod_uid, EBB_UID_SIZE - 1);
    programs_.countConnections(netns, fresh,
                               earlier != counted.end() && bootTime(earlier->second.since_ns) < notBefore);
  }
  if (samples_.contains(podUid)) beforeDeletion_[podUid] = acceptedSince(samples_.at(podUid));
}

std::optional<Traffic> TrafficCounter::read(const std::string& podUid,
                                            const std::function<std::string(uint64_t)>& containerOf) const {
  std::optional<Traffic> traffic;
  for (const auto& [netns, counts] : programs_.connections()) {
    // A pod whose sandbox was replaced has had several namespaces.
    if (podUid != counts.pod_uid || (traffic && traffic->since > bootTime(counts.since_ns))) continue;
    const ebb_network network = programs_.network(netns).value_or(ebb_network{});
    traffic = Traffic{.since = bootTime(counts.since_ns),
                      .seesRefusals = programs_.tracesRefusals(),
                      .arrivals = counts.arrivals,
                      .lastArrivalAt = momentOf(counts.last_arrival_ns),
                      .kubeletRefusedAt = momentOf(network.kubelet_refused_ns),
                      .kubeletRefusedPort = network.kubelet_refused_port,
                      .lastAnswerWithinAt = momentOf(counts.last_answer_within_ns)};
    for (const ebb_port& port : counts.ports) {
      if (port.number == 0) continue;
      traffic->ports.push_back({port.number, momentOf(port.closed_ns), containerOf(port.closed_by),
                                containerOf(port.caller), port.refused, port.reset, port.cut,
                                port.refused_within, port.reset_within,
                                port.closed_ns != 0 && port.external == 0, momentOf(port.last_request_ns),
                                momentOf(port.last_answer_ns)});
    }
    for (const ebb_caller& caller : counts.callers) {
      if (caller.port != 0)
        traffic->callers.push_back(
            {addressText(caller.address), caller.port, caller.refused, caller.reset, caller.cut});
    }
  }
  const std::scoped_lock lock(mutex_);
  if (traffic && beforeDeletion_.contains(podUid)) {
    const auto [count, inMs] = beforeDeletion_.at(podUid);
    traffic->accepted = count;
    traffic->acceptedInMs = inMs;
    traffic->acceptedPerMinute = count * 60'000 / std::max<int64_t>(inMs, 1);
  }
  return traffic;
}

void TrafficCounter::forget(const std::function<bool(const std::string&, BootTime)>& needed) {
  programs_.stopCounting(
      [&](const ebb_traffic& counts) { return !needed(textOf(counts.pod_uid), bootTime(counts.since_ns)); });
  const std::scoped_lock lock(mutex_);
  std::erase_if(beforeDeletion_, [&](const auto& entry) { return !needed(entry.first, BootTime()); });
}

}  // namespace ebb::tracer
