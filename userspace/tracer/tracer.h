// Delivers kernel events for this node's pods, and tracks the cgroups of each pod.
#pragma once

#include <mutex>

#include "ebb/api/observations.h"
#include "tracer/probed_ports.h"
#include "tracer/traffic.h"

namespace ebb::tracer {

// Describes the cgroup of a pod or a container.
struct KnownCgroup {
  std::string podUid;
  std::string container;
  std::string path;  // empty if it was removed before this process read the path
  std::optional<BootTime> removedAt;
  bool released = false;
  bool followed = true;    // false if the map was full, so the BPF programs do not trace it
  bool accounted = false;  // see abi.h
};

struct Losses {
  uint64_t ringFull = 0;
  uint64_t overBudget = 0;
  uint64_t mapFull = 0;
  uint64_t skippedRuns = 0;

  [[nodiscard]] uint64_t total() const { return ringFull + overBudget + mapFull + skippedRuns; }
};

class Tracer : Immovable {
 public:
  static Result<std::unique_ptr<Tracer>> start(const Options& options, const Clock& clock);
  Tracer(Hierarchy hierarchy, std::unique_ptr<Programs> programs, const Clock& clock);

  // The descriptor becomes readable when `poll` has an urgent event.
  [[nodiscard]] int fd() const { return programs_->fd(); }

  // Returns the events since the last call. The first call returns everything that is known. After events
  // were lost, it repeats the events that the map stores for the affected pods, and adds a Lost event for
  // each.
  std::vector<KernelEvent> poll();

  // Makes the next `poll` compare the known cgroups with the cgroup file system.
  void rescanSoon() { mustScan_ = true; }

  // Drops the entries of removed cgroups for which `needed` returns false. A cgroup that the kernel has not
  // released yet is kept while the map has room, so that a leak can be reported.
  void forget(const std::function<bool(const KnownCgroup&)>& needed);
  // Returns true if so many cgroups were removed since the last `forget` that the map could fill up.
  [[nodiscard]] bool mustForgetSoon() const { return removedSinceForget_ > programs_->mostCgroups() / 64; }

  // Any thread may call the functions below.
  [[nodiscard]] std::vector<KnownCgroup> cgroups() const;
  // Includes removed cgroups, because they may still exist in another hierarchy.
  [[nodiscard]] std::vector<KnownCgroup> cgroupsOf(const std::string& podUid) const;
  [[nodiscard]] Occupancy occupancy(const std::string& podUid) const;
  // Returns whether the BPF programs trace every cgroup of the pod.
  [[nodiscard]] bool follows(const std::string& podUid) const;
  [[nodiscard]] Losses losses() const;
  [[nodiscard]] const Hierarchy& hierarchy() const { return hierarchy_; }
  [[nodiscard]] TrafficCounter& traffic() { return traffic_; }
  [[nodiscard]] ProbedPorts& probedPorts() { return probedPorts_; }
  [[nodiscard]] Programs& programs() { return *programs_; }

 private:
  void take(std::span<const std::byte> record, std::vector<KernelEvent>& events);
  void recall(std::vector<KernelEvent>& events);
  void reconcileWithFileSystem(std::vector<KernelEvent>& events);
  void adopt(const Cgroup& cgroup, std::vector<KernelEvent>& events);
  KnownCgroup& know(uint64_t id, const ebb_identity& identity);
  [[nodiscard]] std::span<const uint64_t> idsOf(const std::string& podUid) const;
  void erase(uint64_t id);
  void noteRemoval(uint64_t id, BootTime at);
  void markAccounted(uint64_t id);

  Hierarchy hierarchy_;
  std::unique_ptr<Programs> programs_;
  const Clock& clock_;
  mutable TrafficCounter traffic_{*programs_, clock_};
  ProbedPorts probedPorts_{*programs_, clock_};
  ebb_stats accounted_{};
  std::optional<BootTime> recalledAt_;
  bool mustScan_ = true;
  bool scanned_ = false;
  size_t removedSinceForget_ = 0;

  mutable std::mutex mutex_;
  std::map<uint64_t, KnownCgroup> known_;
  std::map<std::string, std::vector<uint64_t>> idsByPod_;
  std::set<uint64_t> removed_;  // ids increase, so the oldest come first
};

}  // namespace ebb::tracer
