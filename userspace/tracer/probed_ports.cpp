#include "tracer/probed_ports.h"

#include <algorithm>

#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

bool isSameKey(const ebb_probed_key& a, const ebb_probed_key& b) {
  return a.port == b.port && std::ranges::equal(a.address.words, b.address.words);
}

// The kubelet probes a pod's first address.
std::optional<ebb_address> probedAddressOf(const Pod& pod) {
  if (pod.hostNetwork) return ebb_address();
  return pod.addresses.empty() ? std::nullopt : parseAddress(pod.addresses.front());
}

}  // namespace

bool ProbedPorts::Entry::operator==(const Entry& other) const {
  return isSameKey(key, other.key) && container == other.container && kind == other.kind;
}

void ProbedPorts::watch(const Pod& pod, bool stops) {
  const std::string& podUid = pod.cgroupUid();
  const std::scoped_lock lock(mutex_);
  const std::vector<Entry> before = std::move(byPod_[podUid]);
  std::vector<Entry> entries;
  const auto address = stops ? std::nullopt : probedAddressOf(pod);
  for (const Container& container : pod.containers) {
    const Probe* probe = pod.restartingProbeOf(container.name, container.started);
    if (!address || probe == nullptr || probe->port == 0) continue;
    const Entry& entry = entries.emplace_back(Entry{{*address, probe->port}, container.id, probe->kind});
    if (std::ranges::count(before, entry) > 0) continue;
    const bool goesOn = std::ranges::count(before, container.id, &Entry::container) > 0;
    ebb_probed_port port = (goesOn ? map_.find(entry.key) : std::nullopt)
                               .value_or(ebb_probed_port{.since_ns = nanosOf(clock_.now())});
    std::ranges::copy(uidKeyOf(podUid).text, port.pod_uid);
    port.timeout_ns = static_cast<uint64_t>(Duration(std::chrono::seconds(probe->timeoutSeconds)).count());
    port.routine_failures = probe->routineFailures();
    map_.put(entry.key, port);
  }
  for (const Entry& old : before) {
    // Another pod may have the address by now.
    if (std::ranges::none_of(entries, [&](const Entry& entry) { return isSameKey(entry.key, old.key); }) &&
        podUid == map_.find(old.key).value_or(ebb_probed_port()).pod_uid)
      map_.erase(old.key);
  }
  byPod_[podUid] = entries;
  if (entries.empty()) byPod_.erase(podUid);
}

std::vector<ProbedPort> ProbedPorts::read(const std::string& podUid) const {
  const std::scoped_lock lock(mutex_);
  std::vector<ProbedPort> ports;
  const auto found = byPod_.find(podUid);
  if (found == byPod_.end()) return ports;
  for (const Entry& entry : found->second) {
    if (const auto port = map_.find(entry.key))
      ports.push_back(translate(*port, static_cast<uint32_t>(entry.key.port)));
  }
  return ports;
}

}  // namespace ebb::tracer
