// Defines the counters of a stopping pod's ports and callers, as an Occupancy holds them.
#pragma once

#include "base/enum.h"
#include "ebb/api/meta.h"

namespace ebb {

// This has the same order as ebb_protocol in ebb/bpf/abi.h.
EBB_NAMED_ENUM(Protocol, Tcp, Udp, Unix)

// Says when clients outside the pod used a port; see ebb_activity. A dropped flow is an arrival too.
struct Activity {
  uint64_t arrivals = 0;
  std::optional<BootTime> firstArrivalAt;
  std::optional<BootTime> lastArrivalAt;
  int64_t shortestGapMs = 0;
  int64_t longestGapMs = 0;
  std::optional<BootTime> lastRequestAt;
  std::optional<BootTime> lastAnswerAt;
  std::optional<BootTime> lastFailureAt;
  bool failing = false;  // at this pace, the next failure may still come

  // Returns the mean time between two arrivals, if there were two.
  [[nodiscard]] std::optional<Duration> period() const {
    if (arrivals < 2 || !firstArrivalAt || !lastArrivalAt) return std::nullopt;
    return (*lastArrivalAt - *firstArrivalAt) /
           static_cast<int64_t>(std::min<uint64_t>(arrivals - 1, INT32_MAX));
  }
  [[nodiscard]] std::optional<BootTime> lastUseAt() const { return std::max(lastArrivalAt, lastRequestAt); }

  bool operator==(const Activity&) const = default;

  static void fields(auto& self, auto&& field) {
    field("firstArrivalBootNs", self.firstArrivalAt);
    field("lastArrivalBootNs", self.lastArrivalAt);
    field("lastRequestBootNs", self.lastRequestAt);
    field("lastAnswerBootNs", self.lastAnswerAt);
    field("lastFailureBootNs", self.lastFailureAt);
    EBB_FIELDS(arrivals, shortestGapMs, longestGapMs, failing);
  }
};

// Holds the counters of one port of a stopping pod; see ebb_port.
struct PortTraffic {
  uint32_t number = 0;  // 0 for a container's Unix sockets
  Protocol protocol = Protocol::Tcp;
  std::optional<BootTime> closedAt;
  std::string closedBy;  // these two are container IDs
  std::string caller;
  uint32_t refused = 0;
  uint32_t reset = 0;
  uint32_t cut = 0;
  uint32_t crossed = 0;
  uint32_t unclear = 0;
  uint32_t recent = 0;
  uint32_t dropped = 0;  // flows that got no answer at all
  uint32_t refusedWithin = 0;
  uint32_t resetWithin = 0;
  uint32_t cutWithin = 0;
  std::optional<BootTime> lastFailureWithinAt;
  uint32_t arrivalsSinceClose = 0;  // these two are of the whole pod
  uint32_t probesSinceClose = 0;
  bool loopback = false;  // every listener that closed was bound to a loopback address
  bool servedWithin = false;
  Activity activity;

  [[nodiscard]] bool isExternal() const { return protocol != Protocol::Unix && !loopback; }

  bool operator==(const PortTraffic&) const = default;

  static void fields(auto& self, auto&& field) {
    field("closedBootNs", self.closedAt);
    field("lastFailureWithinBootNs", self.lastFailureWithinAt);
    EBB_FIELDS(number, protocol, closedBy, caller, refused, reset, cut, crossed, unclear, recent, dropped);
    EBB_FIELDS(refusedWithin, resetWithin, cutWithin, arrivalsSinceClose, probesSinceClose, loopback,
               servedWithin, activity);
  }
};

// Holds the part of a port's counters that belongs to one remote address.
struct CallerTraffic {
  std::string address;
  uint32_t port = 0;
  uint32_t refused = 0;
  uint32_t reset = 0;
  uint32_t cut = 0;
  uint32_t crossed = 0;
  uint32_t unclear = 0;
  uint32_t recent = 0;
  uint32_t dropped = 0;
  Protocol protocol = Protocol::Tcp;
  Activity activity;

  [[nodiscard]] bool calls(const PortTraffic& other) const {
    return port == other.number && protocol == other.protocol;
  }

  bool operator==(const CallerTraffic&) const = default;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(address, port, protocol, refused, reset, cut, crossed, unclear, recent, dropped, activity);
  }
};

// Counts what a whole pod received in some time before its deletion, from any caller.
struct EarlierTraffic {
  int64_t connections = 0;
  int64_t datagrams = 0;
  int64_t durationMs = 0;

  bool operator==(const EarlierTraffic&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(connections, datagrams, durationMs); }
};

// Holds the counts of a whole pod, which only the captures and state files of 0.1.0 have.
struct PodArrivals {
  std::optional<uint64_t> arrivals;
  std::optional<BootTime> lastAt;
  std::optional<int64_t> acceptedPerMinute;

  bool operator==(const PodArrivals&) const = default;
};

// Counts the connections that one command of the runtime opened; see ebb_hook_calls.
struct HookCalls {
  uint32_t pid = 0;
  uint32_t count = 0;
  std::string address;
  uint32_t port = 0;

  bool operator==(const HookCalls&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(pid, count, address, port); }
};

struct Traffic {
  BootTime since;
  bool seesRefusals = false;
  bool seesConntrack = false;  // without it, a packet that leaves the node again is not seen
  bool watched = false;        // packets are still counted, even if the pod has gone
  bool lostPorts = false;
  bool lostFlows = false;
  std::optional<BootTime> kubeletRefusedAt;
  uint64_t kubeletRefusedPort = 0;
  std::vector<PortTraffic> ports;
  std::vector<CallerTraffic> callers;
  EarlierTraffic earlier;
  std::optional<BootTime> lastAnswerWithinAt;  // when one of its containers last answered another
  PodArrivals stored;
  std::optional<HookCalls> hookCalls;
  bool lacksConntrack = false;  // the agent has tried to read it, and cannot

  [[nodiscard]] bool failing() const {
    return std::ranges::any_of(ports, [](const PortTraffic& port) { return port.activity.failing; });
  }

  bool operator==(const Traffic&) const = default;

  static void fields(auto& self, auto&& field) {
    field("sinceBootNs", self.since);
    field("kubeletRefusedBootNs", self.kubeletRefusedAt);
    field("lastAnswerWithinBootNs", self.lastAnswerWithinAt);
    field("arrivals", self.stored.arrivals);
    field("lastArrivalBootNs", self.stored.lastAt);
    field("acceptedPerMinute", self.stored.acceptedPerMinute);
    EBB_FIELDS(seesRefusals, seesConntrack, watched, lostPorts, lostFlows, kubeletRefusedPort, ports, callers,
               earlier, hookCalls, lacksConntrack);
  }
};

}  // namespace ebb
