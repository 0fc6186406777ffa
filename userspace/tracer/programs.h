// Loads the BPF programs, and gives typed access to their maps (maps.cpp). No other code uses libbpf.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "tracer/hierarchy.h"
#include "tracer/map.h"
#include "tracer/pins.h"
#include "tracer/sampled_thread.h"

struct ebb_bpf;
struct ring_buffer;

namespace ebb::tracer {

struct Options {
  std::string cgroupRoot = "/sys/fs/cgroup";
  std::string pinRoot;  // if empty, the programs and maps are unloaded when this process exits

  bool verbose = false;
  uint32_t ringKib = 512;  // a power of two
  uint32_t maxCgroups = 4096;
  bool connections = true;
  bool restarts = true;
};

// The maps in which the traffic of stopping pods is counted. ebb/bpf/abi.h explains them.
struct TrafficMaps {
  Map<ebb_netns, ebb_network> networks;
  Map<ebb_pod_uid, ebb_traffic> connections;
  Map<ebb_port_key, ebb_pod_uid> nodePorts;
  Map<ebb_address, ebb_pod_uid> addresses;
  Map<ebb_port_key, ebb_port> ports;
  Map<ebb_caller_key, ebb_caller> callers;
  Map<ebb_flow, ebb_flow_note> flows;
};

class Programs : Immovable {
 public:
  // `oldestPodId` is Scan::oldestOfKubelet.
  static Result<std::unique_ptr<Programs>> load(const Options& options, const Hierarchy& hierarchy,
                                                uint64_t oldestPodId);

  // The descriptor becomes readable when the ring buffer holds an urgent event.
  [[nodiscard]] int fd() const;
  void drain(const std::function<void(std::span<const std::byte>)>& each);

  [[nodiscard]] std::optional<ebb_cgroup> cgroup(uint64_t id) const;
  [[nodiscard]] std::map<uint64_t, ebb_cgroup> cgroups() const;
  // Returns false if the map is full. If a BPF program has already added the entry, that entry is kept.
  [[nodiscard]] bool addCgroup(uint64_t id, const ebb_cgroup& entry) const;
  void replaceCgroup(uint64_t id, const ebb_cgroup& entry) const;
  void removeCgroup(uint64_t id) const;
  [[nodiscard]] uint32_t mostCgroups() const;

  // While the caller drains the ring buffer regularly, only a pod's last exit makes `fd` readable.
  void setReaderPolls(bool polls);

  [[nodiscard]] ebb_stats stats() const;
  // Returns how often the kernel skipped a program because it was already running on that CPU.
  [[nodiscard]] uint64_t skippedRuns() const;

  [[nodiscard]] bool tracesConnections() const;
  [[nodiscard]] TrafficMaps trafficMaps() const;
  [[nodiscard]] Map<ebb_probed_key, ebb_probed_port> probedPorts() const;
  // Returns false only if `connections` is empty. The programs then do no work for sockets or packets.
  [[nodiscard]] bool anyPodStops() const;
  // Call this after adding or removing an entry of `connections`.
  void updateAnyPodStops();

  // Only one thread at a time may call these two functions.
  Result<std::vector<SampledThread>> threadsOf(const std::set<std::string>& podUids);
  Result<std::vector<SampledThread>> entryProcesses();

  [[nodiscard]] bool pinned() const { return pins_.held(); }
  void unpin() { pins_.release(); }

 private:
  static void destroy(ebb_bpf* object);
  static void destroy(ring_buffer* ring);
  struct Destroyer {
    void operator()(auto* pointer) const { destroy(pointer); }
  };

  Result<> loadObject(const Options& options, const Hierarchy& hierarchy, uint64_t oldestPodId);
  Result<> pinLinks();
  Result<std::vector<SampledThread>> iterate();

  Pins pins_;
  std::unique_ptr<ebb_bpf, Destroyer> object_;
  std::unique_ptr<ring_buffer, Destroyer> ring_;
  const std::function<void(std::span<const std::byte>)>* reader_ = nullptr;
};

}  // namespace ebb::tracer
