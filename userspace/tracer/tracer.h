// What the kernel sees of this node's pods, as events; and which cgroups they have.
#pragma once

#include <mutex>

#include "ebb/api/observations.h"
#include "tracer/programs.h"

namespace ebb::tracer {

// A pod's or a container's.
struct KnownCgroup {
  std::string podUid;
  std::string container;
  std::string path;  // empty if it went before this process could learn it
  std::optional<BootTime> removedAt;
  bool released = false;
  bool followed = true;    // else the map had no room for it, and the programs say nothing of it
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

  // Readable when `poll` has something that should not wait.
  [[nodiscard]] int fd() const { return programs_->fd(); }

  // All that happened since the last call, or for the first call all that is known. After a loss it
  // repeats what the map remembers of the pods concerned, and adds a Lost event for each.
  std::vector<KernelEvent> poll();

  // Makes the next `poll` compare what it knows with the cgroup file system.
  void rescanSoon() { mustScan_ = true; }

  // Drops the entries of removed cgroups that `needed` does not claim. One that the kernel has yet to
  // release stays while there is room, since a leak is worth reporting.
  void forget(const std::function<bool(const KnownCgroup&)>& needed);
  // Whether so many have been removed since then that the map's room is at stake.
  [[nodiscard]] bool mustForgetSoon() const { return removedSinceForget_ > programs_->mostCgroups() / 64; }

  // The rest may be called from any thread.
  [[nodiscard]] std::vector<KnownCgroup> cgroups() const;
  // Removed ones too: they may remain in another hierarchy.
  [[nodiscard]] std::vector<KnownCgroup> cgroupsOf(const std::string& podUid) const;
  [[nodiscard]] Occupancy occupancy(const std::string& podUid) const;
  // Whether the programs follow every cgroup that the pod has.
  [[nodiscard]] bool follows(const std::string& podUid) const;
  [[nodiscard]] Losses losses() const;
  [[nodiscard]] const Hierarchy& hierarchy() const { return hierarchy_; }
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
  ebb_stats accounted_{};
  std::optional<BootTime> recalledAt_;
  bool mustScan_ = true;
  bool scanned_ = false;
  size_t removedSinceForget_ = 0;

  mutable std::mutex mutex_;
  std::map<uint64_t, KnownCgroup> known_;
  std::map<std::string, std::vector<uint64_t>> idsByPod_;
  std::set<uint64_t> removed_;  // ids rise, so the oldest come first
};

}  // namespace ebb::tracer
