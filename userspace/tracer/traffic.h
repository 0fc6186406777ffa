// Tells the BPF programs whose traffic to count, reads their counters, and adds the late clients that only
// the node's connection tracking shows. Any thread may call these functions.
#pragma once

#include <mutex>

#include "tracer/conntrack.h"
#include "tracer/counters.h"
#include "tracer/earlier_traffic.h"
#include "tracer/programs.h"

namespace ebb::tracer {

class TrafficCounter {
 public:
  TrafficCounter(Programs& programs, const Clock& clock) : programs_(programs), clock_(clock) {}

  // Starts to count for a pod that is being deleted. Counts that began before `notBefore` are from an earlier
  // restart of a container, and are discarded.
  void watch(const Pod& pod, BootTime notBefore);

  // Ends the watch of any other pod that had one of this pod's addresses.
  void noteAddresses(const Pod& pod);
  void endWatches();

  // Returns nothing if the pod's traffic is not counted.
  [[nodiscard]] std::optional<Traffic> read(const std::string& podUid, bool hasProcesses,
                                            const ContainerOf& containerOf);

  // Does nothing unless a watched pod has stopped, and it is time to look again.
  void readConntrack();

  // Stops counting for the pods for which `needed(uid, since)` returns false.
  void forget(const std::function<bool(const std::string&, BootTime)>& needed);

  [[nodiscard]] EarlierTrafficSampler& earlier() { return earlier_; }

 private:
  struct Watch {
    EarlierTraffic earlier;
    std::vector<std::string> addresses;
    std::set<uint32_t> probedPorts;
    bool onNodeNetwork = false;
    bool ended = false;
    // These are set once the pod has no process, if it had a port that clients can reach.
    std::optional<BootTime> stoppedAt;
    std::map<std::pair<Protocol, uint32_t>, BootTime> closedPorts;
    size_t unreplied = 0;                        // the flows that only connection tracking showed
    std::map<uint64_t, std::string> containers;  // the tracer forgets them before the watch ends
  };

  [[nodiscard]] Counters countersOf(const ebb_traffic& traffic, bool hasUnreplied) const;
  void end(Watch& watch);
  void addUnreplied(UnrepliedFlow unreplied, BootTime lastPacketAt);

  Programs& programs_;
  const Clock& clock_;
  TrafficMaps maps_ = programs_.trafficMaps();
  EarlierTrafficSampler earlier_{clock_};

  std::mutex mutex_;
  std::map<std::string, Watch> watches_;
  BootTime sweptAt_;
  BootTime conntrackDueAt_;
  std::optional<bool> seesConntrack_;  // absent until the first try
};

}  // namespace ebb::tracer
