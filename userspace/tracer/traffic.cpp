#include "tracer/traffic.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

constexpr Duration kConntrackPeriod = 900ms;
// The kernel walks its whole table for each read. On a large node, reads are spaced to use 1% of a core.
constexpr int kConntrackRest = 100;
constexpr Duration kSweepPeriod = 4s;

// A socket can be bound only to an address of this node.
bool isNodeAddress(const std::string& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), nullptr, &hints, &found) != 0) return false;
  const Handle<addrinfo, ::freeaddrinfo> owner(found);
  const Fd socket(::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0;
}

}  // namespace

void TrafficCounter::watch(const Pod& pod, BootTime notBefore) {
  const std::string& podUid = pod.cgroupUid();
  const std::scoped_lock lock(mutex_);
  // A static pod goes on running, or starts again with the same UID.
  if (!programs_.tracesConnections() || pod.isStatic() || watches_.contains(podUid)) return;
  const BootTime now = clock_.now();
  Watch& watch = watches_[podUid] = {.addresses = pod.addresses, .onNodeNetwork = pod.hostNetwork};
  if (!pod.hostNetwork) watch.earlier = earlier_.until(podUid, now);
  for (const Probe& probe : pod.probes) watch.probedPorts.insert(probe.port);

  const ebb_pod_uid key = uidKeyOf(podUid);
  for (const std::string& text : pod.addresses) {
    if (const auto address = parseAddress(text)) maps_.addresses.put(*address, key);
  }
  const auto networks = maps_.networks.select(
      [&](const ebb_netns& /*netns*/, const ebb_network& network) { return podUid == network.pod_uid; });
  if (networks.empty() && !pod.hostNetwork) return;
  ebb_traffic fresh{.netns = networks.empty() ? ebb_netns() : networks.front().first,
                    .since_ns = nanosOf(now)};
  std::ranges::copy(key.text, fresh.pod_uid);
  if (!maps_.connections.add(key, fresh)) {
    const ebb_traffic earlier = maps_.connections.find(key).value_or(fresh);
    if (earlier.restarted_ns != 0 || bootTime(earlier.since_ns) < notBefore)
      maps_.connections.put(key, fresh);
  }
  programs_.updateAnyPodStops();
}

void TrafficCounter::end(Watch& watch) {
  for (const std::string& text : std::exchange(watch.addresses, {})) {
    if (const auto address = parseAddress(text)) maps_.addresses.erase(*address);
  }
  watch.ended = true;
}

void TrafficCounter::noteAddresses(const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  // A pod that has finished still shows the address that it has given back.
  if (pod.finished() || watches_.contains(pod.cgroupUid())) return;
  for (auto& [uid, watch] : watches_) {
    if (std::ranges::find_first_of(watch.addresses, pod.addresses) != watch.addresses.end()) end(watch);
  }
}

void TrafficCounter::endWatches() {
  const std::scoped_lock lock(mutex_);
  for (auto& [uid, watch] : watches_) end(watch);
}

Counters TrafficCounter::countersOf(const ebb_traffic& traffic, bool hasUnreplied) const {
  const auto isOwn = [&](const auto& key, const auto& /*value*/) { return key.since_ns == traffic.since_ns; };
  Counters counters{traffic, maps_.networks.find(traffic.netns).value_or(ebb_network{})};
  if (traffic.more_ports > 0) counters.morePorts = maps_.ports.select(isOwn);
  if (traffic.callers > 0) counters.callers = maps_.callers.select(isOwn);
  if (traffic.failures > 0 || hasUnreplied) {
    counters.dropped = maps_.flows.select([&](const ebb_flow& flow, const ebb_flow_note& note) {
      return isOwn(flow, note) && note.state == EBB_DROPPED;
    });
  }
  return counters;
}

std::optional<Traffic> TrafficCounter::read(const std::string& podUid, bool hasProcesses,
                                            const ContainerOf& containerOf) {
  const auto counts = programs_.anyPodStops() ? maps_.connections.find(uidKeyOf(podUid)) : std::nullopt;
  if (!counts) return std::nullopt;
  const BootTime now = clock_.now();
  const std::scoped_lock lock(mutex_);
  const auto found = watches_.find(podUid);
  if (found == watches_.end()) return translate(countersOf(*counts, false), containerOf, now);

  Watch& watch = found->second;
  const auto rememberedContainerOf = [&](uint64_t id) {
    std::string& known = watch.containers[id];
    return known.empty() ? known = containerOf(id) : known;
  };
  Traffic traffic = translate(countersOf(*counts, watch.unreplied > 0), rememberedContainerOf, now);
  for (const PortTraffic& port : traffic.ports) {
    if (hasProcesses || !port.isExternal()) continue;
    watch.stoppedAt = watch.stoppedAt.value_or(now);
    watch.closedPorts[{port.protocol, port.number}] = port.closedAt.value_or(*watch.stoppedAt);
  }
  traffic.earlier = watch.earlier;
  traffic.watched = watch.stoppedAt && !watch.ended;
  // The node itself refuses what comes for a pod on its network.
  traffic.seesConntrack =
      watch.stoppedAt && (watch.onNodeNetwork || (seesConntrack_ == true && !watch.addresses.empty()));
  traffic.lacksConntrack = !watch.onNodeNetwork && seesConntrack_ == false;
  traffic.lostFlows |= watch.unreplied >= EBB_MAX_FLOWS;
  return traffic;
}

// The flow goes into the same map as those that the BPF programs saw dropped, so that it counts once.
void TrafficCounter::addUnreplied(UnrepliedFlow unreplied, BootTime lastPacketAt) {
  ebb_flow& flow = unreplied.flow;
  const auto podUid = maps_.addresses.find(flow.server);
  const auto found = podUid ? watches_.find(textOf(podUid->text)) : watches_.end();
  if (found == watches_.end()) return;
  Watch& watch = found->second;
  const auto port = watch.closedPorts.find({static_cast<Protocol>(flow.protocol), flow.server_port});
  const auto traffic = maps_.connections.find(*podUid);
  if (port == watch.closedPorts.end() || !traffic || watch.unreplied >= EBB_MAX_FLOWS) return;
  // A server need not answer a datagram, so an unreplied one counts only if it surely came too late.
  if (lastPacketAt + (flow.protocol == EBB_TCP ? 1s : -500ms) < port->second) return;
  const bool mayBeProbe =
      flow.protocol == EBB_TCP && !unreplied.redirected && watch.probedPorts.contains(flow.server_port);
  if (mayBeProbe && isNodeAddress(addressText(flow.client.words))) return;
  flow.since_ns = traffic->since_ns;
  watch.unreplied += static_cast<size_t>(maps_.flows.add(flow, {nanosOf(lastPacketAt), EBB_DROPPED}));
}

void TrafficCounter::readConntrack() {
  const std::scoped_lock lock(mutex_);
  const BootTime now = clock_.now();
  const auto isDue = [](const auto& entry) {
    return entry.second.stoppedAt && !entry.second.addresses.empty();
  };
  if (now < conntrackDueAt_ || std::ranges::none_of(watches_, isDue)) return;
  const Duration cpuBefore = threadCpuTime();
  const auto timeouts = unrepliedTimeouts();
  const auto flows =
      timeouts ? listUnrepliedFlows() : fail(Fault::Unavailable, "the node tracks no connection");
  conntrackDueAt_ = now + std::max(kConntrackPeriod, kConntrackRest * (threadCpuTime() - cpuBefore));
  if (std::exchange(seesConntrack_, flows.has_value()) != false && !flows)
    log::warn("clients that come after a pod has gone may not be counted: {}", flows.error().message);
  if (!timeouts || !flows) return;
  for (const UnrepliedFlow& each : *flows) {
    const Duration age = (each.flow.protocol == EBB_TCP ? timeouts->tcp : timeouts->udp) - each.expiresIn;
    addUnreplied(each, std::min(now, now - age + 500ms));
  }
}

void TrafficCounter::forget(const std::function<bool(const std::string&, BootTime)>& needed) {
  const std::scoped_lock lock(mutex_);
  for (auto& [uid, watch] : watches_) {
    if (!needed(uid, BootTime())) end(watch);
  }
  std::erase_if(watches_, [&](const auto& entry) { return !needed(entry.first, BootTime()); });
  if (!programs_.anyPodStops()) return;

  const BootTime now = clock_.now();
  std::set<uint64_t> kept;
  maps_.connections.eraseIf([&](const ebb_pod_uid& uid, const ebb_traffic& traffic) {
    if (!needed(textOf(uid.text), bootTime(traffic.since_ns))) return true;
    kept.insert(traffic.since_ns);
    return false;
  });
  programs_.updateAnyPodStops();
  // These maps are large, and a drain calls this for every pod.
  if (!kept.empty() && now - sweptAt_ < kSweepPeriod) return;
  sweptAt_ = now;
  const auto isOver = [&](const auto& key, const auto& /*value*/) {
    // A stop that has begun just now may be missing from `kept`.
    return bootTime(key.since_ns) < now - 10ms && !kept.contains(key.since_ns);
  };
  maps_.ports.eraseIf(isOver);
  maps_.callers.eraseIf(isOver);
  maps_.flows.eraseIf(isOver);
  maps_.nodePorts.eraseIf(
      [&](const ebb_port_key& /*port*/, const ebb_pod_uid& uid) { return !maps_.connections.find(uid); });
  maps_.addresses.eraseIf([&](const ebb_address& /*address*/, const ebb_pod_uid& uid) {
    return !watches_.contains(textOf(uid.text));
  });
}

}  // namespace ebb::tracer
